// Runs the commands of a check, and keeps what each run measured.
#pragma once

#include "analyzers/regression/measurements.h"
#include "check/turns.h"

namespace gapscope::check {

enum Side : uint8_t { kBase, kHead };

struct Workplace {
  std::filesystem::path collector;
  std::filesystem::path scratch_folder;
  int64_t deadline_ns = INT64_MAX;  // on CLOCK_MONOTONIC
};

/// Each call that runs something returns false if the deadline cut it short, and throws
/// InputError if a command fails or no longer makes its steps.
class Rounds {
 public:
  Rounds(Workplace workplace, analyzers::Measurements base, analyzers::Measurements head,
         bool may_take_turns);

  /// Comes before a side's timed runs, and also warms its caches.
  bool survey(Side side);

  /// Steps are then not needed.
  void compare_wall_times() { compares_wall_times_ = true; }

  /// Times one side alone.
  bool add_run(Side side);
  /// Times both.
  bool add_round();

  [[nodiscard]] const analyzers::Measurements& operator[](Side side) const { return sides_[side]; }
  [[nodiscard]] bool takes_turns() const;
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  /// The head's run that the deadline cut off, unless the base may have held it up.
  [[nodiscard]] const std::optional<analyzers::UnfinishedRun>& unfinished_head() const {
    return unfinished_head_;
  }

 private:
  [[nodiscard]] RunRequest request_for(Side side, bool full) const;
  [[nodiscard]] TurnPlan plan() const;
  [[nodiscard]] bool has_steps(Side side) const { return sides_[side].survey.timing.steps > 0; }
  std::optional<FinishedRun> run_alone(Side side, bool full);
  /// Empty if the deadline came, or the round is of no use.
  std::vector<FinishedRun> run_both();
  void run_out(RecordedRun& base, RecordedRun& head);
  void note_unfinished_head(RecordedRun& run);
  bool has_lost_its_steps(Side side, const analyzers::Timing& timing);
  void start_over(std::string reason);

  Workplace workplace_;
  std::array<analyzers::Measurements, 2> sides_;
  /// Whose runs were made here, and not read from a baseline.
  std::array<bool, 2> is_surveyed_{};
  std::array<int64_t, 2> startup_progress_{};
  bool may_take_turns_;
  bool compares_wall_times_ = false;
  int rounds_given_up_ = 0;  // in a row
  std::optional<analyzers::UnfinishedRun> unfinished_head_;

  std::vector<std::string> notes_;
  std::mt19937 random_{std::random_device()()};
};

}  // namespace gapscope::check
