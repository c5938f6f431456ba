#include "analyzers/diff/run_coverage.h"

#include "base/numbers.h"

namespace gapscope::analyzers {

int64_t phase_ns(const Report& report, std::string_view phase) {
  const auto found = report.phases.find(std::string(phase));
  return found == report.phases.end() ? 0 : found->second.total_ns();
}

bool phases_cover_run(const Report& report) {
  const int64_t after_imports_ns = report.steady_ns - report.steady.activities[Activity::importing];
  return report.run_ns() > std::max<int64_t>(0, scaled(after_imports_ns, 0.95));
}

int64_t left_out_ns(const Report& report, bool with_setup) {
  const int64_t first_compiles_ns = std::max<int64_t>(
      0, phase_ns(report, kCompilePhase) - report.steady.ledger[Category::compile]);
  const int64_t ns = report.run_ns() - all_steady_ns(report) - phase_ns(report, kIdlePhase) -
                     first_compiles_ns - (with_setup ? 0 : phase_ns(report, kSetupPhase));
  return std::max<int64_t>(0, ns) / std::ssize(report.ranks);
}

bool leave_out_unequal_parts(const Report& before, const Report& after, bool with_setup) {
  const int64_t before_ns = all_steady_ns(before) / std::ssize(before.ranks);
  const int64_t after_ns = all_steady_ns(after) / std::ssize(after.ranks);
  const int64_t unequal_ns =
      std::abs(left_out_ns(before, with_setup) - left_out_ns(after, with_setup));
  return 10 * unequal_ns > std::max(before_ns, after_ns) &&
         4 * unequal_ns > std::abs(after_ns - before_ns);
}

Report as_whole_run(const Report& report) {
  Report whole;
  for (const auto& [name, phase] : report.phases) {
    if (name != kIdlePhase) whole.steady.ledger += phase.ledger;
  }
  whole.startup_ns = report.startup_ns;
  whole.steady_ns = whole.steady.ledger.total_ns();
  whole.steady.lines[{}] = whole.steady.ledger;
  whole.steady.operators[""] = whole.steady.ledger;
  whole.ranks = report.ranks;
  whole.capture = report.capture;
  whole.capture.run_queue_ns =
      scaled(report.capture.run_queue_ns, ratio(whole.steady_ns, report.steady_ns));
  return whole;
}

int64_t all_steady_ns(const Report& report) {
  return scaled(report.steady_ns, 1 + ratio(report.steps().outside_window, report.steps().count));
}

}  // namespace gapscope::analyzers
