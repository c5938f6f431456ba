#include "viewer/model/side.h"

#include "base/text.h"
#include "render/report/report.h"
#include "viewer/overview/stored_overview.h"

namespace gapscope::viewer {
namespace {

namespace fs = std::filesystem;

/// Each frame takes time from the loader, so the bar moves in strides.
constexpr double kProgressStride = 0.04;

std::string name_of_run(const std::vector<fs::path>& paths) {
  const fs::path& first = paths.front();
  const fs::path name = first.has_filename() ? first.filename() : first.parent_path().filename();
  return printable(name.string()) + (paths.size() > 1 ? " and others" : "");
}

}  // namespace

Side::Side(const std::vector<fs::path>& paths, const Wake& wake) : name(name_of_run(paths)) {
  loading_.start(
      [paths, wake, mailbox = mailbox_](const Cancelled& cancelled) {
        if (auto stored = paths.size() == 1 ? read_overview(paths.front()) : std::nullopt) {
          const std::scoped_lock lock(mailbox->mutex);
          mailbox->overview = std::make_shared<const Overview>(std::move(*stored));
        }
        const auto report_progress = [&](const std::string& doing, double share) {
          if (cancelled) throw std::runtime_error("loading was cancelled");
          std::unique_lock lock(mailbox->mutex);
          if (doing == mailbox->task && share < mailbox->share_done + kProgressStride) return;
          mailbox->task = doing;
          mailbox->share_done = share;
          lock.unlock();
          wake();
        };
        return std::make_shared<const Job>(load_job(paths, report_progress));
      },
      wake);
}

Side::Side(std::string run_name, Job loaded) : name(std::move(run_name)) {
  set_job(std::make_shared<const Job>(std::move(loaded)));
}

bool Side::take_loaded() {
  if (!is_loading()) return false;
  if (auto outcome = loading_.take()) {
    mailbox_.reset();
    error = printable(outcome->error);
    outcome->result ? set_job(*outcome->result) : overview.reset();
    return true;
  }
  const std::scoped_lock lock(mailbox_->mutex);
  task = printable(mailbox_->task);
  share_done = mailbox_->share_done;
  if (!mailbox_->overview) return false;
  set_overview(std::move(mailbox_->overview));
  return true;
}

void Side::set_job(std::shared_ptr<const Job> loaded) {
  job = std::move(loaded);
  set_overview({job, &job->overview});
  report = render::lay_out(job->report, name);
  flame = FlameView::of(report);
}

void Side::set_overview(std::shared_ptr<const Overview> arrived) {
  const bool had_steps = !steps().empty();
  const size_t chosen_step = step;
  overview = std::move(arrived);
  choose_rank(rank < overview->ranks.size() ? rank : 0);
  if (had_steps && chosen_step < steps().size()) step = chosen_step;
}

std::span<const StepSummary> Side::steps() const {
  if (!overview || rank >= overview->ranks.size()) return {};
  return overview->ranks[rank].steps;
}

void Side::choose_rank(size_t index) {
  rank = index;
  bins = StepBins(steps());
  step = typical = steps().empty() ? 0 : typical_step(steps());
}

}  // namespace gapscope::viewer
