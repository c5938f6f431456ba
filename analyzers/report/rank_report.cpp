#include "analyzers/report/rank_report.h"

#include <algorithm>

#include "analyzers/calls/functions.h"
#include "analyzers/calls/modules.h"
#include "analyzers/collectives/log_collectives.h"
#include "analyzers/findings/findings.h"
#include "analyzers/ledger/ledger.h"
#include "analyzers/phases/phase_lane.h"
#include "analyzers/report/around_window.h"
#include "analyzers/report/breakdown.h"
#include "analyzers/report/caveats.h"
#include "analyzers/report/compiles.h"
#include "analyzers/report/device_use.h"
#include "analyzers/report/efficiency.h"
#include "analyzers/report/run_saving.h"
#include "analyzers/report/serving.h"
#include "analyzers/report/settings.h"
#include "analyzers/report/slow_steps.h"
#include "analyzers/report/step_times.h"
#include "analyzers/report/waits.h"
#include "base/numbers.h"
#include "base/workers.h"

namespace gapscope::analyzers {
namespace {

/// Counted over the steps that lie wholly inside a window.
std::map<std::string, double> calls_per_step(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  std::vector<Interval> detailed = rank.steps.known;
  std::erase_if(detailed, [&](Interval step) {
    return covered_ns(timeline.windows(rank.steps.process), step) < step.duration_ns();
  });
  FlatMap<LabelId, int64_t> calls;
  for (const TrackId thread : timeline.threads(rank.steps.process)) {
    LabelId current{};
    int64_t current_until_ns = INT64_MIN;
    std::span<const Interval> later = detailed;
    for (const EventIndex index : timeline.events(thread)) {
      const Event& event = timeline[index];
      const bool is_inner = event.label == current && event.start_ns < current_until_ns;
      if (timeline.call_site(index).outer_operator != event.label || is_inner) continue;
      current = event.label;
      current_until_ns = event.end_ns();
      while (!later.empty() && later.front().end_ns <= event.start_ns) later = later.subspan(1);
      if (!later.empty() && later.front().holds(event.start_ns) &&
          rank.lane.thread_at(event.start_ns) == thread) {
        ++calls[event.label];
      }
    }
  }
  std::map<std::string, double> per_step;
  for (const auto& [label, count] : calls) {
    per_step[std::string(timeline.trace().name(label))] += ratio(count, std::ssize(detailed));
  }
  return per_step;
}

void add_whole_run(const Rank& rank, const OperationSavings& fusion_gaps, Report& report) {
  const RunPath path(rank);
  const PhaseLane lane = lay_out_phases(rank);
  const std::vector<Ledger> ledgers =
      ledgers_of_parts(rank, path, lane.spans, lane.phases.size(), fusion_gaps);
  for (size_t phase = 0; phase < ledgers.size(); ++phase) {
    if (ledgers[phase].total_ns() > 0)
      report.phases[lane.phases[phase].name] = {lane.phases[phase].count, ledgers[phase]};
  }
  if (rank.steps.around_window) return;  // the rest is taken from the run around it
  report.calls = call_tree_of(rank, path, lane);
  report.modules = modules_of(rank, path, lane);
  report.requests = requests_of(rank);
  report.generation = generation_of(rank);
  note_gaps_in_modules(rank, report);
}

Report with_start_and_end(const Rank& rank) {
  const int64_t start_ns = rank.timeline.lifetime(rank.steps.process).start_ns;
  return {.startup_ns = Interval{start_ns, rank.steady.start_ns}.duration_ns(),
          .steady_ns = rank.steady_ns(),
          .trailing_ns = std::max(rank.steps.work_end_ns, rank.steady.end_ns) - rank.steady.end_ns,
          .compiles = compiles_of(rank)};
}

void add_run_around_window(const Rank& window, const OperationSavings& fusion_gaps,
                           Report& report) {
  const Rank all(window.timeline, window.steps.around_window->all);
  Report whole = with_start_and_end(all);
  whole.trend = trend_of(all, StepTimes(all), fusion_gaps);
  add_whole_run(all, fusion_gaps, whole);
  extend_around_window(window, all, std::move(whole), fusion_gaps, report);
}

Report report_on(const Rank& rank) {
  const Trace& trace = rank.timeline.trace();
  const Process& process = trace.processes[rank.steps.process];
  const Operations operations(rank);
  const std::vector<Chain> chains = find_chains(rank, operations);
  const OperationSavings gaps = fusion_gaps(rank, operations, chains);
  const Charges charges = charge_steady_state(rank, gaps);
  const KernelCosts costs(rank, operations);
  const StepTimes times(rank);
  Report report = with_start_and_end(rank);
  report.steady = break_down(trace, charges);
  report.calls_per_step = calls_per_step(rank);
  report.waits = longest_waits(rank);
  report.device = device_use_of(rank);
  report.ranks = {{process.rank, process.pid, process.command, step_stats_of(rank, times),
                   report.steady.ledger, rank.steady, process.host}};
  log_collectives(rank, report.ranks.front());
  report.findings = findings_of({rank, operations, chains, charges, report.compiles, report.waits,
                                 report.device.starved.ledger, costs});
  report.efficiency = efficiency_of(rank, operations, costs, times);
  report.settings = settings_of(rank);
  add_savings_outside_steady_state(rank, report.findings);
  report.slow_steps = slow_steps_of(rank, times, report.steady, gaps);
  report.trend = trend_of(rank, times, gaps);
  report.capture = capture_of(rank, charges, report.steady);
  add_whole_run(rank, gaps, report);
  if (rank.steps.around_window) add_run_around_window(rank, gaps, report);
  return report;
}

}  // namespace

Report analyze_ranks(const Timeline& timeline, std::vector<Steps> ranks) {
  Report report;
  InOrder<Report> reports(ranks.size(), worker_count(), [&](size_t rank) {
    return report_on(Rank(timeline, std::move(ranks[rank])));
  });
  for (size_t left = ranks.size(); left > 0; --left) merge(report, reports.next());
  return report;
}

}  // namespace gapscope::analyzers
