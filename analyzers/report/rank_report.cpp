#include "analyzers/report/rank_report.h"

#include "analyzers/collectives/log_collectives.h"
#include "analyzers/findings/findings.h"
#include "analyzers/ledger/ledger.h"
#include "analyzers/report/breakdown.h"
#include "analyzers/report/caveats.h"
#include "analyzers/report/compiles.h"
#include "analyzers/report/device_use.h"
#include "analyzers/report/slow_steps.h"
#include "analyzers/report/step_margin.h"
#include "analyzers/report/waits.h"
#include "base/numbers.h"
#include "base/workers.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kTrendPoints = 240;

StepStats step_stats(const Rank& rank) {
  const Steps& steps = rank.steps;
  StepStats stats{steps.count, 0, steps.source, steps.count_is_estimate()};
  stats.margin_ns = mean_step_margin_ns(rank);
  if (stats.estimated || steps.source == StepSource::whole_run) {
    // Steps inside windows are slowed by the recording, so they do not stand for the others.
    stats.median_ns = rank.steady.duration_ns() / steps.count;
    return stats;
  }
  std::vector<int64_t> durations_ns;
  durations_ns.reserve(steps.known.size());
  for (const Interval step : steps.known)
    durations_ns.push_back(rank.with_device_work(step).duration_ns());
  const size_t points = std::min(kTrendPoints, durations_ns.size());
  for (size_t point = 0; point < points; ++point) {
    const auto first =
        durations_ns.begin() + static_cast<ptrdiff_t>(point * durations_ns.size() / points);
    const auto end =
        durations_ns.begin() + static_cast<ptrdiff_t>((point + 1) * durations_ns.size() / points);
    stats.trend_ns.push_back(std::accumulate(first, end, int64_t{0}) / (end - first));
  }
  stats.median_ns = median(durations_ns);
  return stats;
}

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
    for (const EventIndex index : timeline.events(thread)) {
      const Event& event = timeline[index];
      const bool is_inner = event.label == current && event.start_ns < current_until_ns;
      if (timeline.call_site(index).outer_operator != event.label || is_inner) continue;
      current = event.label;
      current_until_ns = event.end_ns();
      if (rank.lane.thread_at(event.start_ns) == thread &&
          !overlapping(detailed, {event.start_ns, event.start_ns + 1}).empty()) {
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

Report report_on(const Rank& rank) {
  const Trace& trace = rank.timeline.trace();
  const Process& process = trace.processes[rank.steps.process];
  const Operations operations(rank);
  const std::vector<Chain> chains = find_chains(rank, operations);
  const OperationSavings gaps = fusion_gaps(rank, operations, chains);
  const Charges charges = charge_steady_state(rank, gaps);
  Report report{
      .startup_ns =
          Interval{rank.timeline.lifetime(rank.steps.process).start_ns, rank.steady.start_ns}
              .duration_ns(),
      .steady_ns = rank.steady.duration_ns(),
      .trailing_ns = std::max(rank.steps.work_end_ns, rank.steady.end_ns) - rank.steady.end_ns,
      .steady = break_down(trace, charges),
      .calls_per_step = calls_per_step(rank),
      .waits = longest_waits(rank),
      .device = device_use_of(rank),
      .compiles = compiles_of(rank)};
  report.ranks = {{process.rank, process.pid, process.command, step_stats(rank),
                   report.steady.ledger, rank.steady, process.host}};
  log_collectives(rank, report.ranks.front());
  report.findings = findings_of({rank, operations, chains, charges, report.compiles, report.waits,
                                 report.device.starved.ledger});
  report.slow_steps = slow_steps_of(rank, report.steady, gaps);
  report.capture = capture_of(rank, charges, report.steady);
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
