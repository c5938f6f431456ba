#include "analyzers/report/after_window.h"

#include "analyzers/findings/findings.h"
#include "analyzers/report/breakdown.h"
#include "analyzers/report/compiles.h"
#include "analyzers/report/mean_step.h"
#include "analyzers/report/slow_steps.h"
#include "analyzers/report/step_times.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

std::optional<Steps> steps_after(const AroundWindow& around) {
  Steps later = around.all;
  std::erase_if(later.known, [&](Interval step) { return step.start_ns < around.end_ns; });
  if (later.known.empty()) return {};
  const Interval steady{later.known.front().start_ns, later.steady.end_ns};
  const double kept = ratio(steady.duration_ns(), later.steady.duration_ns());
  later.count = std::max(std::ssize(later.known),
                         around.all.count_is_estimate() ? scaled(later.count, kept) : 0);
  later.steady = steady;
  later.device_is_recorded = false;
  std::erase_if(later.interludes,
                [&](const Interlude& interlude) { return interlude.at.within(steady).empty(); });
  return later;
}

/// The host's time in a step at the finding's line and category, on the critical path or not.
double host_ns_a_step(const Breakdown& host, const Finding& finding, int64_t steps) {
  const auto line = host.lines.find(finding.place);
  return line != host.lines.end() ? ratio(line->second[finding.category], steps) : 0;
}

void add_slow_steps(SlowSteps later, Report& report) {
  // Waiting for the GPU looks like the framework's overhead there.
  for (SlowStep& step : later.longest) {
    if (step.category == Category::framework_overhead) step.category = Category::unattributed;
  }
  report.slow_steps += later;
}

}  // namespace

void add_stalls_after_window(const Rank& window, int64_t step_ns,
                             const OperationSavings& fusion_gaps, Report& report) {
  const AroundWindow& around = *window.steps.around_window;
  std::optional<Steps> steps = steps_after(around);
  if (!steps) return;
  const Rank later(window.timeline, std::move(*steps));
  const Charges charges = charge_steady_state(later, fusion_gaps);
  const Breakdown breakdown = break_down(later.timeline.trace(), charges);
  add_slow_steps(slow_steps_of(later, StepTimes(later), breakdown, fusion_gaps), report);

  // Work that a busy GPU hides saves nothing, so only what has made the steps longer can go.
  const auto longer_ns = static_cast<double>(later.steady_ns() - step_ns * later.steps.count);
  const Breakdown before = host_while_busy(window, {&window.steady, 1});
  const Operations operations(later);
  const Compiles compiles = compiles_of(later);
  const KernelCosts costs(later, operations);
  std::vector<Finding>& ranked = report.findings.ranked;
  for (Finding& stall : stalls_of({later, operations, {}, charges, compiles, {}, {}, costs})) {
    const double later_ns = host_ns_a_step(breakdown, stall, later.steps.count);
    // What the window has too was judged better there, beside the GPU's work.
    if (later_ns < 2 * host_ns_a_step(before, stall, window.steps.count)) continue;
    if (stall.saved_ns.expected > longer_ns)
      stall.saved_ns = stall.saved_ns * (std::max(0.0, longer_ns) / stall.saved_ns.expected);
    stall.saved_ns = stall.saved_ns * ratio(window.steps.count, around.all.count);
    if (stall.saved_ns.expected < kLeastSaving * static_cast<double>(report.steady_ns)) continue;
    std::erase_if(ranked, [&](const Finding& known) {
      return known.kind == stall.kind && known.place == stall.place;
    });
    ranked.push_back(std::move(stall));
    report.findings.all_fixes_ns.reset();
  }
  report.findings.rank_by_saving();
}

}  // namespace gapscope::analyzers
