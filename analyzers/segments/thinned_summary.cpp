#include "analyzers/segments/thinned_summary.h"

#include "analyzers/device/rank.h"
#include "analyzers/report/compiles.h"
#include "analyzers/report/device_use.h"
#include "analyzers/report/rank_report.h"
#include "analyzers/segments/segments.h"
#include "analyzers/segments/stopped_ranks.h"
#include "analyzers/segments/trace_splitter.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// Makes `scratch` hold nothing but the wanted events of `trace` that end in `range`.
template <typename Wanted>
void select_events(const Trace& trace, Interval range, const Wanted& wanted, Trace& scratch) {
  scratch.events.clear();
  scratch.samples.clear();
  scratch.syncs.clear();
  scratch.tensor_edges.clear();
  for (const Event& event : trace.events) {
    if (wanted(trace.kind(event)) && range.holds(event.end_ns() - 1))
      scratch.events.push_back(event);
  }
}

std::span<const Interval> ending_in(const Steps& steps, Interval range) {
  const auto after = [&](int64_t ns) {
    return std::ranges::upper_bound(steps.known, ns, {}, &Interval::end_ns);
  };
  return {after(range.start_ns), after(std::max(range.start_ns, range.end_ns))};
}

}  // namespace

/// The rows of one segment between pauses, which reach beyond the part that is new.
struct Summarizer::Segment {
  const Timeline& timeline;
  Trace& scratch;
  Interval fresh;
  bool began_earlier;
  bool ends;

  /// Of the `steady` time of `ranks`, which lies in `counted`.
  [[nodiscard]] Report report_on(std::vector<Steps> ranks, Interval counted) const {
    // The rows on either side would bring their compiles twice.
    select_events(
        timeline.trace(), counted, [](EventKind kind) { return kind == EventKind::compile; },
        scratch);
    const Timeline compiles_alone(scratch);
    Compiles compiles;
    for (Steps& steps : ranks) {
      compiles += compiles_of(Rank(compiles_alone, steps));
      steps.run = steps.steady;
      steps.warm_up = 0;
      steps.around_window.reset();  // its steps are not cut to those counted here
    }
    Report report = analyze_ranks(timeline, std::move(ranks));
    report.compiles = std::move(compiles);
    for (RankSummary& rank : report.ranks) rank.log = {};  // it would grow with the run
    report.capture.thinned_ns = report.steady_ns;
    if (began_earlier) report.capture.work_without_launch = 0;  // the launch was let go
    if (!ends) report.trailing_ns = 0;
    return report;
  }
};

Totals totals_ending_in(const Trace& trace, Interval range, Trace& scratch) {
  select_events(trace, range, runs_on_device, scratch);
  return totals_of(Timeline(scratch));
}

void Summarizer::advance(const Trace& recent, std::span<const Interval> pauses,
                         int64_t known_until_ns, Urgency urgency) {
  const Interval fresh{summary_.until_ns, known_until_ns};
  if (fresh.empty()) return;
  const std::vector<Interval> all =
      gaps_between(with_stops(pauses, stops_of_ranks(recent)), kAllTime);
  const std::span<const Interval> segments = overlapping(all, fresh);
  const TraceSplitter splitter(recent, {segments.begin(), segments.end()});
  Trace part = empty_copy_of(recent);
  Trace scratch = empty_copy_of(recent);
  int64_t reached_ns = fresh.end_ns;
  for (size_t i = 0; i < segments.size(); ++i) {
    splitter.fill(i, part);
    // How a process ended is said once, when the report is made.
    for (const ProcessId id : part.processes.ids()) part.processes[id].end = ProcessEnd::unknown;
    const bool began_earlier = segments[i].start_ns < fresh.start_ns;
    const bool ends = segments[i].end_ns <= fresh.end_ns || urgency == Urgency::last_call;
    if (!began_earlier) end_segment();
    const int64_t until_ns =
        add({Timeline(part), scratch, segments[i].within(fresh), began_earlier, ends}, urgency);
    if (ends) end_segment();
    if (!ends) reached_ns = until_ns;
  }
  summary_.until_ns = reached_ns;
  summary_.paused_ns += covered_ns(pauses, {fresh.start_ns, reached_ns});
  const int64_t work_until_ns = urgency == Urgency::last_call ? kTimeLimitNs : reached_ns;
  append(summary_.totals, totals_ending_in(recent, {fresh.start_ns, work_until_ns}, scratch));
}

int64_t Summarizer::add(const Segment& segment, Urgency urgency) {
  std::vector<Steps> ranks = ranks_of_segment(segment.timeline);
  const bool has_new_steps = std::ranges::any_of(ranks, [&](const Steps& steps) {
    return steps.source != StepSource::whole_run && !ending_in(steps, segment.fresh).empty();
  });
  if (has_new_steps) return add_steps(segment, std::move(ranks));
  if (urgency == Urgency::can_wait && !segment.ends) return segment.fresh.start_ns;
  return add_time_without_steps(segment, std::move(ranks));
}

int64_t Summarizer::add_steps(const Segment& segment, std::vector<Steps> ranks) {
  const Interval fresh = segment.fresh;
  // Steps that no window saw go on beyond the last known one.
  const auto last_bound = [&](const Steps& steps) {
    const std::span<const Interval> known = ending_in(steps, {INT64_MIN, fresh.end_ns});
    if (steps.count_is_estimate()) return std::min(steps.steady.end_ns, fresh.end_ns);
    return known.empty() ? fresh.start_ns : known.back().end_ns;
  };
  Interval counted{fresh.start_ns, fresh.start_ns};
  for (const Steps& steps : ranks) counted.end_ns = std::max(counted.end_ns, last_bound(steps));

  bool goes_on = false;
  std::map<int64_t, int64_t> counts;  // by pid
  for (Steps& steps : ranks) {
    const Process& process = segment.timeline.trace().processes[steps.process];
    const std::span<const Interval> known = ending_in(steps, counted);
    const bool is_last = segment.ends || process.end_ns < fresh.end_ns;
    Interval steady{std::max(counted.start_ns, steps.steady.start_ns),
                    is_last ? last_bound(steps) : counted.end_ns};
    if (stepping_.contains(steps.process)) steady.start_ns = counted.start_ns;
    goes_on = goes_on || steady.start_ns == counted.start_ns;
    const bool is_estimate = steps.count_is_estimate();
    int64_t count = std::ssize(known);
    if (is_estimate) {
      const double share =
          ratio(steps.steady.within(steady).duration_ns(), steps.steady.duration_ns());
      count = std::max(count + 1, scaled(steps.count, share));
    }
    if (count == 0 && !stepping_.contains(steps.process)) steady = {};
    counts[process.pid] = count;
    steps.known = known.empty() && !is_estimate ? std::vector{steady}
                                                : std::vector(known.begin(), known.end());
    steps.count = std::max<int64_t>(1, count);
    steps.steady = steady;
  }
  std::erase_if(ranks, [](const Steps& steps) { return steps.steady.empty(); });
  for (const Steps& steps : ranks) stepping_.insert(steps.process);

  Report report = segment.report_on(std::move(ranks), segment.ends ? fresh : counted);
  for (RankSummary& rank : report.ranks) rank.steps.count = counts[rank.pid];
  ReportSum before = std::exchange(summary_.since_last_step, {});
  if (goes_on) {
    before.forget_steps();
  } else {
    summary_.segments.add(std::exchange(before, {}));
  }
  before.append(ReportSum::of(std::move(report)));
  summary_.segments.add(std::move(before));
  return counted.end_ns;
}

int64_t Summarizer::add_time_without_steps(const Segment& segment, std::vector<Steps> ranks) {
  for (Steps& steps : ranks) {
    Interval steady = segment.fresh.within(segment.timeline.lifetime(steps.process));
    const bool is_whole = steps.source == StepSource::whole_run;
    const bool goes_on = !summary_.since_last_step.empty() || stepping_.contains(steps.process);
    if (is_whole && !goes_on) steady.start_ns = std::max(steady.start_ns, steps.steady.start_ns);
    if (segment.ends)
      steady.end_ns = std::min(steady.end_ns, is_whole ? steps.steady.end_ns : steps.work_end_ns);
    steps = {steps.process, steps.thread, StepSource::whole_run, steady, {steady}};
  }
  std::erase_if(ranks, [](const Steps& steps) { return steps.steady.empty(); });
  ReportSum later = ReportSum::of(segment.report_on(std::move(ranks), segment.fresh));
  ReportSum& open = summary_.since_last_step;
  if (!open.empty() && !later.empty() &&
      open.report.ranks.front().pid != later.report.ranks.front().pid) {
    summary_.segments.add(std::exchange(open, {}));
  }
  open.append(std::move(later));
  return segment.fresh.end_ns;
}

void Summarizer::end_segment() {
  summary_.segments.add(std::exchange(summary_.since_last_step, {}));
  stepping_.clear();
}

}  // namespace gapscope::analyzers
