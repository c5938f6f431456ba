#include "analyzers/report/around_window.h"

#include <fmt/format.h>

#include <utility>

#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// Divided as `seen` is, leaving out the profiler.
Ledger divided_like(int64_t total_ns, Ledger seen) {
  seen[Category::profiler] = 0;
  Ledger ledger;
  for (const Category category : seen.ranked())
    ledger[category] = scaled(total_ns, ratio(seen[category], seen.total_ns()));
  const std::vector<Category> ranked = seen.ranked();
  ledger[ranked.empty() ? Category::unattributed : ranked.front()] += total_ns - ledger.total_ns();
  return ledger;
}

void extend_phases(const Report& report, Phases& whole) {
  // The window's phases still hold the overhead that its ledger has given to the profiler.
  const Ledger recorded = ledger_of(report.phases);
  const double kept = std::min(1.0, ratio(report.steady.ledger[Category::framework_overhead],
                                          recorded[Category::framework_overhead]));
  for (auto& [name, phase] : whole) {
    if (const auto seen = report.phases.find(name); seen != report.phases.end()) {
      Ledger shares = seen->second.ledger;
      shares[Category::framework_overhead] = scaled(shares[Category::framework_overhead], kept);
      phase.ledger = divided_like(phase.total_ns(), shares);
    } else {
      phase.ledger[Category::unattributed] +=
          std::exchange(phase.ledger[Category::framework_overhead], 0);
    }
  }
}

std::string note_on_window(const Report& report, const Steps& all) {
  const StepStats& steps = report.ranks.front().steps;
  std::string note = fmt::format(
      "the GPU was recorded in {} of {}{}, and the ledger and the findings are of those",
      with_commas(steps.count), all.count_is_estimate() ? "about " : "",
      counted(all.count, "step"));
  if (ratio(steps.recording_ns, report.steady_ns) < 0.01) return note;
  return fmt::format(
      "{}; recording made them {} longer than the steps around them, which the step time and the "
      "savings leave out",
      note, percent(ratio(steps.recording_ns, report.steady_ns - steps.recording_ns)));
}

}  // namespace

void extend_around_window(const Rank& window, const Rank& all, Report whole, Report& report) {
  const AroundWindow& around = *window.steps.around_window;
  StepStats& steps = report.ranks.front().steps;
  steps.outside_window = std::max<int64_t>(0, all.steps.count - steps.count);
  steps.recording_ns = around.recording_ns;
  if (steps.recording_ns > 0) steps.median_ns = around.undisturbed_ns;
  for (Finding& finding : report.findings.ranked)
    finding.outside_ns += finding.saved_ns.expected * ratio(steps.outside_window, steps.count);
  report.efficiency.steps_ns *= 1 - ratio(steps.recording_ns, report.steady_ns);
  report.capture.warnings.push_back(note_on_window(report, all.steps));

  extend_phases(report, whole.phases);
  report.phases = std::move(whole.phases);
  report.calls = std::move(whole.calls);
  report.modules = std::move(whole.modules);
  report.requests = std::move(whole.requests);
  report.generation = whole.generation;
  report.startup_ns = whole.startup_ns;
  report.trailing_ns = whole.trailing_ns;
  report.compiles = std::move(whole.compiles);
  report.trend = std::move(whole.trend);
}

}  // namespace gapscope::analyzers
