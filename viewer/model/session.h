// All that the user has opened, chosen and asked for, and what each command does to it. It needs no
// window, so all of the viewer's behaviour can be tested without one.
//
// A job (job.h) is loaded and analysed in the background and never changes. The session holds one
// or two of them as sides, with the selection and the viewport; rows.h makes drawing cost what the
// pixels do. The view's time is that of the first side.
#pragma once

#include "viewer/model/costs.h"
#include "viewer/model/details.h"
#include "viewer/model/side.h"
#include "viewer/model/viewport.h"

namespace gapscope::viewer {

/// Of the active side.
struct Selection {
  EventRef ref;
  Details details;
};

/// Asks the tracks of the active side to scroll until something is in sight.
struct Reveal {
  /// With none, the chosen rank's heading.
  std::optional<EventRef> event;
};

class Session {
 public:
  explicit Session(Wake wake) : wake_(std::move(wake)) {}

  /// Each replaces what was there.
  void open(const std::vector<std::filesystem::path>& paths);
  void open(std::string name, Job job);
  void compare_with(const std::vector<std::filesystem::path>& paths);
  void stop_comparing();

  /// Takes the results of background work, and moves the view on.
  void update(double seconds);
  [[nodiscard]] bool is_working() const;

  [[nodiscard]] Side* active_side() const { return sides.empty() ? nullptr : sides[active].get(); }
  void activate(size_t side);
  void choose_rank(size_t rank);

  /// Of the active side; the other keeps its own, and is aligned with it.
  void show_step(size_t step);
  /// Of both sides.
  void move_steps(int64_t count);
  void show_everything();
  /// Fits the view to the range, the selection, or else the step.
  void focus();

  void select(EventRef ref);
  void select_and_reveal(EventRef ref);
  void select_range(Interval stretch);
  void clear_selection();
  void move_selection(bool forwards);

  void set_query(Query wanted);
  /// Highlights its events and goes to them. Asking again takes the highlight off.
  void go_to(const Query& wanted);
  void go_to_match(bool forwards);

  void sort_costs_by(CostColumn column, bool ascending);

  std::vector<std::unique_ptr<Side>> sides;
  size_t active = 0;
  Camera camera;
  std::optional<Selection> selection;
  /// The source of a finding that has only samples, and no event to select.
  std::optional<Details> sampled_line;
  std::optional<Interval> range;
  std::optional<Reveal> reveal;
  Query query;
  bool shows_path = false;
  bool shows_arrows = true;

  /// Of the range, or else of the whole active run; nothing while they are counted.
  std::optional<std::vector<Cost>> costs;
  /// The chosen rank's few with most self time in the range, or else in the present step.
  std::optional<std::vector<Cost>> top_costs;
  std::optional<render::Document> diff;
  /// What went wrong in the background, apart from loading.
  std::string problem;

 private:
  enum class Errand { none, go_to_matches, next_match };

  struct Scope {
    std::weak_ptr<const Job> job;
    size_t rank = 0;
    Interval during;
  };

  void on_loaded(Side& side, bool had_overview);
  void align();
  void show_steps();
  void follow_view();
  void start_highlighting(Side& side);
  void start_counting();
  void count_top_costs();
  void take_results();
  void go_to_matches();
  void compare();

  Wake wake_;
  Task<std::vector<Cost>> counting_;
  Task<std::vector<Cost>> counting_top_;
  Scope top_scope_;
  CostColumn sorted_by_ = CostColumn::self;
  bool sorted_ascending_ = false;
  /// What to do once the active side's highlight is known.
  Errand errand_ = Errand::none;
};

}  // namespace gapscope::viewer
