#include "analyzers/segments/segments.h"

#include <fmt/format.h>

#include "analyzers/report/caveats.h"
#include "analyzers/report/device_use.h"
#include "analyzers/report/rank_report.h"
#include "analyzers/results/sums.h"
#include "analyzers/segments/stopped_ranks.h"
#include "analyzers/segments/thinned_summary.h"
#include "analyzers/segments/trace_splitter.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "trace/model/device_window.h"
#include "trace/model/left_out.h"

namespace gapscope::analyzers {
namespace {

Interval lifetime_of(const Trace& trace) {
  Interval run = kNoInterval;
  for (const ProcessId id : trace.processes.ids())
    run.cover({trace.processes[id].start_ns, trace.processes[id].end_ns});
  return run;
}

void add_segment(const Timeline& timeline, bool is_last, SumsByStepSource& sums) {
  if (timeline.trace().events.empty() && timeline.trace().samples.empty()) return;
  ReportSum sum = ReportSum::of(analyze_ranks(timeline, ranks_of_segment(timeline)));
  const bool is_start_up =
      sum.source() == StepSource::whole_run &&
      2 * sum.report.steady.activities[Activity::importing] > sum.report.steady_ns;
  const bool is_shutdown =
      is_last && !sums.sums.empty() && sum.source() == StepSource::whole_run &&
      std::ranges::none_of(sum.report.steady.lines,
                           [](const auto& row) { return row.first.known(); }) &&
      sum.report.calls_per_step.empty();
  if (!is_shutdown && (is_last || !is_start_up)) sums.add(std::move(sum));
}

/// Returns the totals.
Totals add_detailed_segments(const Trace& trace, std::span<const Interval> breaks,
                             SumsByStepSource& sums) {
  if (breaks.empty()) {  // which spares a full trace its copy
    const Timeline timeline(trace);
    add_segment(timeline, false, sums);
    return totals_of(timeline);
  }
  const std::vector<Interval> segments = detailed_segments(trace, breaks);
  const TraceSplitter splitter(trace, segments);
  Trace part = empty_copy_of(trace);
  for (size_t segment = 0; segment < segments.size(); ++segment) {
    splitter.fill(segment, part);
    add_segment(Timeline(part),
                segment + 1 == segments.size() && !trace.metadata.contains(kThinnedSinceKey), sums);
  }
  return totals_ending_in(trace, kAllTime, part);
}

/// What the other sums hold lies before, among or after the steps of `report`.
void add_time_without_steps(const SumsByStepSource& sums, const ReportSum* chosen, Report& report) {
  Interval steady = kNoInterval;
  for (const RankSummary& rank : report.ranks) steady.cover(rank.steady);
  int64_t among_ns = 0;
  for (const ReportSum& sum : sums.sums) {
    if (&sum == chosen) continue;
    Compiles compiles = sum.report.compiles;
    for (auto& [key, function] : compiles.functions) function.steady_count = function.steady_ns = 0;
    report.compiles += compiles;
    add_fields(report, Report{.phases = sum.report.phases,
                              .calls = sum.report.calls,
                              .modules = sum.report.modules});
    const Interval other = sum.report.ranks.front().steady;
    if (const int64_t steps = sum.report.steps().outside_window;
        steps > 0 && report.steps().outside_window > 0) {
      for (RankSummary& rank : report.ranks) rank.steps.outside_window += steps;
      report.capture.warnings.push_back(fmt::format(
          "{} beyond a pause, a stop or the size limit are only counted, as the GPU's recording "
          "had ended; set GAPSCOPE_CUDA=whole to have those explained",
          counted(steps, "step")));
    } else if (other.start_ns >= steady.end_ns) {
      report.trailing_ns += sum.report.steady_ns;
    } else if (other.end_ns > steady.start_ns) {
      among_ns += sum.report.steady_ns / std::ssize(sum.report.ranks);
    }
  }
  if (ratio(among_ns, report.steady_ns) > 0.01) {
    report.capture.warnings.push_back(
        fmt::format("{} was recorded in stretches in which no step was found, and is left out",
                    duration(among_ns)));
  }
}

void describe_processes(const Trace& trace, std::span<const Interval> pauses, Report& report) {
  report.startup_ns = 0;
  Report endings;
  for (const RankSummary& rank : report.ranks) {
    for (const ProcessId id : trace.processes.ids()) {
      const Process& process = trace.processes[id];
      if (process.pid != rank.pid || process.start_ns > rank.steady.start_ns ||
          process.end_ns < rank.steady.start_ns)
        continue;
      const Interval before{process.start_ns, rank.steady.start_ns};
      report.startup_ns += before.duration_ns() - covered_ns(pauses, before);
      note_ending(process, endings.capture);
      for (SlowStep& step : report.slow_steps.longest) {
        if (step.pid == process.pid) step.since_start_ns = step.start_ns - process.start_ns;
      }
    }
  }
  merge(report, std::move(endings));
}

}  // namespace

std::vector<Steps> ranks_of_segment(const Timeline& timeline) {
  std::vector<Steps> ranks = find_ranks(timeline);
  // Added to those of a GPU's window, they would bring waits that look like overhead.
  for (Steps& steps : ranks) {
    const std::optional<DeviceWindow> window = device_window_of(timeline.trace(), steps.process);
    if (!steps.device_is_recorded && window && window->start_ns < kTimeLimitNs)
      steps = {.process = steps.process,
               .thread = steps.thread,
               .steady = steps.run,
               .known = {steps.run},
               .device_is_recorded = false,
               .outside_window = steps.source != StepSource::whole_run ? steps.count : 0,
               .run = steps.run};
  }
  const auto lacks_steps = [](const Steps& steps) { return steps.source == StepSource::whole_run; };
  if (!std::ranges::all_of(ranks, lacks_steps)) std::erase_if(ranks, lacks_steps);
  return ranks;
}

bool has_segments(const Trace& trace) {
  return leaves_time_out(trace) || !stops_of_ranks(trace).empty();
}

Report analyze_segments(const Trace& trace) {
  SumsByStepSource sums;
  const std::vector<Interval> pauses = pauses_of(trace);
  const std::vector<Interval> breaks = with_stops(pauses, stops_of_ranks(trace));
  Report report{.totals = add_detailed_segments(trace, breaks, sums), .capture = capture_of(trace)};
  std::vector<std::string>& warnings = report.capture.warnings;
  const Interval run = lifetime_of(trace);
  const std::optional<int64_t> thinned_since_ns = metadata_number(trace, kThinnedSinceKey);
  report.capture.paused_ns =
      covered_ns(pauses, run.within({0, thinned_since_ns.value_or(kTimeLimitNs)}));

  if (thinned_since_ns) {
    if (std::optional<ThinnedSummary> summary = stored_summary_of(trace)) {
      for (ReportSum& sum : summary->segments.sums) sums.add(std::move(sum));
      sums.add(std::move(summary->since_last_step));
      append(report.totals, summary->totals);
      report.capture.paused_ns += summary->paused_ns;
      warnings.push_back(fmt::format(
          "after {} the trace keeps only summaries: step times, ledger and findings go on, but "
          "there are no later events, and a step at the join is missing",
          duration(Interval{run.start_ns, *thinned_since_ns}.duration_ns())));
    } else {
      report.capture.complete = false;
      warnings.emplace_back("the summary of the run's later part is damaged, and is left out");
    }
  }
  if (report.capture.paused_ns > 0) {
    warnings.push_back(fmt::format(
        "{} was not recorded, by --delay, --duration or a pause; it is left out, with the steps "
        "that reach into it",
        duration(report.capture.paused_ns)));
  }
  if (const int64_t stopped_ns = covered_ns(breaks, run) - covered_ns(pauses, run);
      stopped_ns > 0) {
    report.capture.paused_ns += stopped_ns;
    warnings.push_back(fmt::format(
        "the program was stopped for {}, as by Ctrl-Z or SIGSTOP; that time is left out, with the "
        "steps that reach into it",
        duration(stopped_ns)));
  }
  if (const ReportSum* best = sums.best()) {
    merge(report, best->total());
    add_time_without_steps(sums, best, report);
    describe_processes(trace, breaks, report);
  }
  return report;
}

std::vector<Trace> longest_segments(Trace trace, Report& report) {
  constexpr size_t kMostSegments = 8;
  std::vector<Trace> parts;
  const std::vector<Interval> breaks = with_stops(pauses_of(trace), stops_of_ranks(trace));
  if (breaks.empty()) {
    parts.push_back(std::move(trace));
    return parts;
  }
  const std::vector<Interval> segments = detailed_segments(trace, breaks);
  const TraceSplitter splitter(trace, segments);
  Trace part = empty_copy_of(trace);
  std::vector<std::pair<int64_t, size_t>> found;  // the steady time, and the segment
  for (size_t segment = 0; segment < segments.size(); ++segment) {
    splitter.fill(segment, part);
    if (part.events.empty() && part.samples.empty()) continue;
    const Steps steps = ranks_of_segment(Timeline(part)).front();
    if (steps.source == report.steps().source)
      found.emplace_back(steps.steady.duration_ns(), segment);
  }
  if (found.size() > kMostSegments) {
    report.capture.warnings.push_back(
        fmt::format("the timeline shows the longest {} of the {} stretches between pauses",
                    kMostSegments, found.size()));
    std::ranges::sort(found, std::greater());
    found.resize(kMostSegments);
    std::ranges::sort(found, {}, &std::pair<int64_t, size_t>::second);
  }
  for (const auto& [steady_ns, segment] : found)
    splitter.fill(segment, parts.emplace_back(empty_copy_of(trace)));
  if (parts.empty()) parts.push_back(empty_copy_of(trace));
  return parts;
}

}  // namespace gapscope::analyzers
