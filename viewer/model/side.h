// One of the one or two runs on show, from its loading on.
#pragma once

#include <mutex>
#include <set>

#include "render/document/document.h"
#include "viewer/model/flame_view.h"
#include "viewer/model/highlight.h"
#include "viewer/model/step_bins.h"

namespace gapscope::viewer {

class Side {
 public:
  /// Starts loading in the background.
  Side(const std::vector<std::filesystem::path>& paths, const Wake& wake);
  Side(std::string run_name, Job loaded);

  /// Takes what the loader has ready. Returns whether the overview or the job has arrived.
  bool take_loaded();

  [[nodiscard]] bool is_loading() const { return loading_.is_pending(); }
  /// Of the chosen rank.
  [[nodiscard]] std::span<const StepSummary> steps() const;
  void choose_rank(size_t index);

  std::string name;
  std::string task;
  double share_done = -1;
  std::string error;

  /// It may be there long before the job.
  std::shared_ptr<const Overview> overview;
  std::shared_ptr<const Job> job;
  render::Document report;
  FlameView flame;

  size_t rank = 0;
  StepBins bins;
  size_t step = 0;
  size_t typical = 0;
  /// What turns the view's time into this run's.
  int64_t shift_ns = 0;
  std::set<size_t> folded_bands;

  std::optional<Highlight> highlight;
  Task<Highlight> highlighting;

 private:
  struct Mailbox {
    std::mutex mutex;
    std::string task;
    double share_done = -1;
    std::shared_ptr<const Overview> overview;
  };

  void set_overview(std::shared_ptr<const Overview> arrived);
  void set_job(std::shared_ptr<const Job> loaded);

  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  Task<std::shared_ptr<const Job>> loading_;
};

}  // namespace gapscope::viewer
