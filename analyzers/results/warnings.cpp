#include "analyzers/results/warnings.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// Less than this after the last step may be just the program closing down.
constexpr int64_t kNotableTrailingNs = 500 * kMillisecondNs;

}  // namespace

std::vector<std::string> warnings_of(const Report& report) {
  const CaptureSummary& capture = report.capture;
  std::vector<std::string> warnings = capture.warnings;
  if (const double share = ratio(capture.run_queue_ns, report.steady_ns); share > kNotableShare) {
    warnings.push_back(fmt::format(
        "the machine was crowded: the program waited for a CPU for {} of the time, which is "
        "counted with the code that was held up",
        percent(share)));
  }
  if (const double share = ratio(capture.guessed_ns, report.steady_ns); share > kNotableShare) {
    warnings.push_back(fmt::format(
        "{} of the time is an estimate: with no samples or Python stacks there, short gaps between "
        "operators count as framework overhead, and long CPU operators as compute",
        percent(share)));
  }
  if (capture.work_without_launch > 0) {
    warnings.push_back(fmt::format("no launch is recorded for {}; such work has no line",
                                   counted(capture.work_without_launch, "device event")));
  }
  if (capture.work_before_launch > 0) {
    warnings.push_back(fmt::format(
        "{} began before the launch: the host's and the device's clocks disagree, so short waits "
        "are unreliable",
        counted(capture.work_before_launch, "device event")));
  }
  if (capture.early_synchronizations > 0) {
    warnings.push_back(fmt::format(
        "{} returned before the device was done: the host's and the device's clocks disagree, so "
        "waits and idle times are unreliable",
        counted(capture.early_synchronizations, "synchronization")));
  }
  if (capture.source == "gapscope" && report.device.steady_ns > 0 &&
      report.steps().outside_window == 0 &&
      ratio(report.steady.ledger[Category::profiler], report.steady_ns) > 0.05) {
    const bool may_use_window = capture.windowed_ns < report.steady_ns && report.ranks.size() == 1;
    warnings.push_back(fmt::format(
        "recording every launch slows a step that is bound by launches, and by more than the "
        "profiler's share shows, so the step is shorter without gapscope{}",
        may_use_window ? "; run it with GAPSCOPE_CUDA=window to record only a few steps" : ""));
  }
  if (report.trailing_ns > std::max(report.steady_ns, kNotableTrailingNs) &&
      report.stalled.empty()) {
    warnings.push_back(fmt::format(
        "the program worked for {} after its last step, longer than in all its steps, and that is "
        "not explained here; call gapscope.step() in that part to see it",
        duration(report.trailing_ns / std::ssize(report.ranks))));
  }
  return warnings;
}

}  // namespace gapscope::analyzers
