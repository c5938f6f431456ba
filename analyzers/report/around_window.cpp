#include "analyzers/report/around_window.h"

#include <fmt/format.h>

#include <utility>

#include "analyzers/report/after_window.h"
#include "analyzers/report/mean_step.h"
#include "analyzers/report/step_times.h"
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

/// The window's findings and ledger become those of the run's mean step.
void take_mean_step(const Rank& window, const Rank& all, Report& report) {
  MeanStep mean = mean_step_of(window, report.steady, all);
  Findings& findings = report.findings;
  for (Finding& finding : findings.ranked) finding.saved_ns = finding.saved_ns * mean.likeness;
  for (auto* sum : {&findings.all_fixes_ns, &findings.fully_compiled_ns, &findings.cuda_graph_ns}) {
    if (*sum) **sum = **sum * mean.likeness;
  }
  report.steady = std::move(mean.breakdown);
  report.steady_ns = report.steady.ledger.total_ns();
  RankSummary& rank = report.ranks.front();
  rank.ledger = report.steady.ledger;
  rank.steady = all.steps.steady;
  rank.steps.apart_ns = scaled(step_stats_of(all, StepTimes(all)).apart_ns,
                               ratio(window.steps.count, all.steps.count));
}

std::string note_on_window(const Report& report, const AroundWindow& around) {
  const StepStats& steps = report.ranks.front().steps;
  std::string note = fmt::format(
      "the GPU was recorded in {} of {}{}, and its kernels, copies and waits are of those",
      with_commas(steps.count), around.all.count_is_estimate() ? "about " : "",
      counted(around.all.count, "step"));
  constexpr double kIdleShare = 0.1;
  if (!around.has_ended() && ratio(report.device.idle_ns, report.device.steady_ns) > kIdleShare)
    return note +
           "; the recording went on to the end, so what it adds to each launch is in the step time";
  const double added = ratio(steps.recording_ns, report.steady_ns - steps.recording_ns);
  if (added < 0.01) return note;
  return fmt::format(
      "{}; recording made them {} longer than the steps beside them, which counts as the "
      "profiler's",
      note, percent(added));
}

}  // namespace

void extend_around_window(const Rank& window, const Rank& all, Report whole,
                          const OperationSavings& fusion_gaps, Report& report) {
  // More than a shared machine's speed changes by itself.
  constexpr double kOtherLength = 0.15;
  const AroundWindow& around = *window.steps.around_window;
  StepStats& steps = report.ranks.front().steps;
  steps.outside_window = std::max<int64_t>(0, all.steps.count - steps.count);
  steps.recording_ns = std::min(around.recording_ns, report.steady.ledger[Category::profiler]);
  if (around.median_ns > 0) steps.median_ns = around.median_ns;
  report.capture.warnings.push_back(note_on_window(report, around));
  if (around.has_ended() && !around.is_detached) {
    report.capture.warnings.emplace_back(
        "CUPTI could be switched off but not detached, as with CUDA graphs, so the later steps "
        "still hold about 1 us for each launch");
  }
  const int64_t own_ns = (report.steady_ns - steps.apart_ns - steps.recording_ns) / steps.count;
  if (around.mean_ns > 0 && std::abs(ratio(around.mean_ns, own_ns) - 1) > kOtherLength) {
    report.capture.warnings.push_back(fmt::format(
        "the window does not stand for the run: its steps take {} without the recording, and the "
        "others {} on average, of which only the host was seen; set GAPSCOPE_CUDA=whole to see "
        "their GPU too",
        duration(own_ns), duration(around.mean_ns)));
  }
  report.efficiency.steps_ns *= 1 - ratio(steps.recording_ns, report.steady_ns);
  extend_phases(report, whole.phases);
  take_mean_step(window, all, report);
  add_stalls_after_window(window, own_ns, fusion_gaps, report);
  for (Finding& finding : report.findings.ranked)
    finding.outside_ns += finding.saved_ns.expected * ratio(steps.outside_window, steps.count);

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
