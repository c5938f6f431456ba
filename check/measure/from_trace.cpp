#include "check/measure/from_trace.h"

#include "analyzers/analyze.h"
#include "analyzers/device/rank.h"
#include "analyzers/diff/run_coverage.h"
#include "analyzers/job/job.h"
#include "analyzers/operations/details.h"
#include "analyzers/steps/passes.h"
#include "base/numbers.h"
#include "check/measure/memory_peaks.h"
#include "check/measure/outside_main_loop.h"
#include "trace/model/left_out.h"
#include "trace/model/shapes.h"

namespace gapscope::check {
namespace {

using analyzers::Category;
using analyzers::EventIndex;
using analyzers::find_ranks;
using analyzers::location_of;
using analyzers::Rank;
using analyzers::Report;
using analyzers::Steps;
using analyzers::StepSource;
using analyzers::summarize;
using analyzers::Timeline;

/// `report` is a summary, in which programs that ran in a row are still apart.
Timing timing_of(const Timeline& timeline, const Report& report, int64_t wall_ns, int64_t end_ns,
                 const LoopVisitor& visit_other_loop = {}) {
  const int64_t ranks = std::ssize(report.ranks);
  const bool has_steps = report.steps().source != StepSource::whole_run;
  // The steps of a GPU's window stand for all.
  const analyzers::StepStats& steps = report.steps();
  const double extent = 1 + ratio(steps.outside_window, steps.count);
  Timing timing{wall_ns,
                report.startup_ns / ranks,
                scaled(report.steady_ns / ranks, extent),
                has_steps ? ratio(report.step_count(), ranks) * extent : 0,
                report.steps().estimated,
                report.steady.lines};
  for (auto& [place, ledger] : timing.lines) {
    for (const Category category : all_values<Category>())
      ledger[category] = scaled(ledger[category] / ranks, extent);
  }
  for (const ThreadClock& clock : timeline.trace().thread_clocks)
    timing.run_queue_ns = std::max(timing.run_queue_ns, clock.run_queue_ns);
  for (const auto& [name, phase] : report.phases) timing.phases[name] = phase.total_ns() / ranks;
  timing.warm_up_steps = static_cast<double>(report.steps().warm_up);
  timing.memory = memory_peaks_of(timeline.trace(), report.memory);
  // What a program leaves out of its recording must not count.
  timing.outside =
      has_steps && !leaves_time_out(timeline.trace())
          ? outside_main_loop_of(timeline, find_ranks(timeline), end_ns, visit_other_loop)
          : OutsideMainLoop{.rest_ns = report.trailing_ns / ranks};
  return timing;
}

int64_t batch_size_of(const Timeline& timeline, const Steps& steps) {
  if (steps.source != StepSource::optimizer) return 0;
  std::vector<int64_t> sizes;
  for (const EventIndex pass : timeline.scopes(steps.thread, {Role::training_pass})) {
    if (!steps.steady.holds(timeline[pass].start_ns)) continue;
    const auto given = input_shapes_of(timeline.trace(), timeline[pass].detail);
    if (!given.empty() && given.front().sizes.size() >= 2)
      sizes.push_back(given.front().sizes.front());
  }
  return sizes.empty() ? 0 : std::max<int64_t>(0, quantile(sizes, 0.5));
}

/// Counts over the steps of one rank that were recorded whole.
class StepCounter {
 public:
  explicit StepCounter(const Rank& rank)
      : rank_(&rank),
        timeline_(&rank.timeline),
        has_gpu_(rank.timeline.has_gpu(rank.steps.process)),
        steps_(rank.steps.known) {
    std::erase_if(steps_, [&](Interval step) {
      return rank.steps.source != StepSource::whole_run &&
             covered_ns(timeline_->windows(rank.steps.process), step) < step.duration_ns();
    });
    for (const Counter counter : all_values<Counter>())
      tallies_[counter].steps.resize(steps_.size());
    for (const TrackId thread : timeline_->threads(rank.steps.process)) count_on_host(thread);
    // An executor on the CPU is recorded only now and then, so its kernels cannot be counted.
    if (has_gpu_) count_on_device();
  }

  void add_to(std::map<Counter, Count>& counts) const {
    if (steps_.empty()) return;
    const auto steps = static_cast<double>(steps_.size());
    for (const auto& [counter, tally] : tallies_) {
      const double mean = std::accumulate(tally.steps.begin(), tally.steps.end(), 0.0) / steps;
      double squares = 0;
      for (const double each : tally.steps) squares += (each - mean) * (each - mean);
      Count& count = counts[counter];
      count.per_step += mean;
      count.margin += 3 * std::sqrt(squares) / steps;
      for (const auto& [site, amount] : tally.sites)
        count.lines[location_of(timeline_->trace(), site)] += amount / steps;
    }
  }

 private:
  struct Tally {
    std::vector<double> steps;
    std::map<FrameId, double> sites;
  };

  void add(Counter counter, EventIndex call, double amount) {
    const int64_t at_ns = (*timeline_)[call].start_ns;
    const auto step = std::ranges::upper_bound(steps_, at_ns, {}, &Interval::end_ns);
    if (step == steps_.end() || !step->holds(at_ns) || amount <= 0) return;
    Tally& tally = tallies_[counter];
    tally.steps[static_cast<size_t>(step - steps_.begin())] += amount;
    tally.sites[timeline_->call_site(call).site] += amount;
  }

  [[nodiscard]] double converted_bytes(const Event& event) const {
    const int64_t bytes = timeline_->trace().details[event.detail].bytes;
    if (bytes != kUnknown) return static_cast<double>(bytes);
    const analyzers::Signature signature =
        analyzers::signature_of(timeline_->trace(), event.detail);
    return signature.known() ? signature.output().bytes : 0;
  }

  void count_on_host(TrackId thread) {
    // What lies inside another event of its sort is a part of that one.
    std::map<Counter, int64_t> enclosed_until_ns;
    const auto add_outermost = [&](Counter counter, EventIndex index, double amount) {
      int64_t& until_ns = enclosed_until_ns[counter];
      if ((*timeline_)[index].start_ns < until_ns) return;
      until_ns = (*timeline_)[index].end_ns();
      add(counter, index, amount);
    };
    for (const EventIndex index : timeline_->events(thread)) {
      const Event& event = (*timeline_)[index];
      const Label& label = timeline_->label(index);
      const bool in_operator = event.start_ns < enclosed_until_ns[Counter::operators];
      // Whether a call has to wait for an executor on the CPU is a matter of timing.
      if (label.role == Role::synchronize && (has_gpu_ || !in_operator))
        add_outermost(Counter::syncs, index, 1);
      if (label.role == Role::conversion && !has_gpu_)
        add_outermost(Counter::bytes_copied, index, converted_bytes(event));
      const bool is_wrapper = label.role == Role::framework || label.role == Role::backward;
      if (label.kind == EventKind::op && !is_wrapper) add_outermost(Counter::operators, index, 1);
    }
  }

  void count_on_device() {
    const Trace& trace = timeline_->trace();
    for (const analyzers::Work& work : rank_->graph.work()) {
      if (work.launch == analyzers::kNoEvent) continue;
      const Event& event = (*timeline_)[work.event];
      if (trace.kind(event) == EventKind::copy) {
        add(Counter::bytes_copied, work.launch,
            static_cast<double>(trace.details[event.detail].bytes));
      } else if (rank_->graph[rank_->graph.launched_by(work.launch).front()].event == work.event) {
        add(Counter::launches, work.launch, 1);  // a graph of many kernels is one launch
      }
    }
  }

  const Rank* rank_;
  const Timeline* timeline_;
  bool has_gpu_;
  std::vector<Interval> steps_;
  std::map<Counter, Tally> tallies_;
};

/// Counts over several loops, for a mean step of them all.
class LoopCounter {
 public:
  void add(const Timeline& timeline, const std::vector<Steps>& ranks) {
    std::map<Counter, Count> counts;
    for (const Steps& steps : ranks) StepCounter(Rank(timeline, steps)).add_to(counts);
    loops_.emplace_back(ranks.front().count, std::move(counts));
    steps_ += ranks.front().count;
  }

  [[nodiscard]] std::map<Counter, Count> per_step() const {
    std::map<Counter, Count> means;
    for (const auto& [steps, counts] : loops_) {
      const double share = ratio(steps, steps_);
      for (const auto& [counter, count] : counts) {
        Count& mean = means[counter];
        mean.per_step += share * count.per_step;
        mean.margin += share * count.margin;
        for (const auto& [place, amount] : count.lines) mean.lines[place] += share * amount;
      }
    }
    // The shares move with the steps that each loop's warm-up takes away.
    for (auto& [counter, mean] : means) {
      for (const auto& [steps, counts] : loops_) {
        if (const auto count = counts.find(counter); count != counts.end()) {
          mean.margin += std::abs(count->second.per_step - mean.per_step) *
                         ratio(std::min<int64_t>(steps, 10), steps_);
        }
      }
    }
    return means;
  }

 private:
  std::vector<std::pair<int64_t, std::map<Counter, Count>>> loops_;
  int64_t steps_ = 0;
};

Count recompiles_of(const Report& report, double steps) {
  Count count;
  // With no steps there is no start-up to hold each function's first compile.
  const int64_t first = steps == 0 ? 1 : 0;
  steps = std::max(1.0, steps);
  for (const auto& [key, function] : report.compiles.functions) {
    const auto again = static_cast<double>(std::min(function.steady_count, function.count - 1));
    if (function.steady_count > first && again > 0) count.lines[key.second] += again / steps;
  }
  for (const auto& [place, per_step] : count.lines) count.per_step += per_step;
  // A compile at either end may fall inside the steady state, or just outside.
  count.margin = count.per_step > 0 ? 2 / steps : 0;
  return count;
}

/// The share of a thread's samples that lie on lines which keep reading the clock.
double share_watching_the_clock(const Timeline& timeline, const Steps& steps) {
  const Trace& trace = timeline.trace();
  struct Seen {
    int64_t samples = 0;
    int64_t in_clock = 0;
  };
  std::map<analyzers::SourceLocation, Seen> lines;
  int64_t all = 0;
  for (const Sample& sample : timeline.samples(steps.thread)) {
    if (!steps.steady.holds(sample.time_ns)) continue;
    ++all;
    if (sample.activity == Activity::profiler) continue;
    const Frame& leaf = trace.frames[trace.stacks[sample.native_stack].frame];
    Seen& seen = lines[location_of(trace, trace.stacks[sample.stack].user_frame)];
    ++seen.samples;
    seen.in_clock += trace.strings[leaf.file].starts_with("linux-vdso") ? 1 : 0;
  }
  int64_t watching = 0;
  for (const auto& [place, seen] : lines)
    watching += seen.in_clock >= 2 && 20 * seen.in_clock >= seen.samples ? seen.samples : 0;
  return ratio(watching, all);
}

/// Whether a thread waits by the clock for much of the time, and wakes often enough to feed the
/// steps.
bool keeps_waiting(const Timeline& timeline, TrackId thread, const Steps& steps) {
  constexpr int64_t kCellNs = 16 * kMillisecondNs;  // clocks are read about this often
  int64_t samples = 0;
  int64_t waiting = 0;
  for (const Sample& sample : timeline.samples(thread)) {
    if (!steps.steady.holds(sample.time_ns)) continue;
    ++samples;
    waiting += sample.blocked && sample.activity != Activity::lock ? 1 : 0;
  }
  if (waiting == 0 || 5 * waiting < samples) return false;
  int64_t cells = 0;
  int64_t awake = 0;
  for (int64_t at_ns = steps.steady.start_ns; at_ns < steps.steady.end_ns; at_ns += kCellNs) {
    ++cells;
    awake +=
        timeline.clocks_over(thread, {at_ns, at_ns + kCellNs}).value_or(ThreadClock()).cpu_ns > 0
            ? 1
            : 0;
  }
  return awake >= 4 && 10 * awake >= cells;
}

bool has_waiting_helper(const Timeline& timeline, const std::vector<Steps>& ranks) {
  for (const ProcessId process : timeline.trace().processes.ids()) {
    for (const TrackId thread : timeline.threads(process)) {
      if (std::ranges::count(ranks, thread, &Steps::thread) == 0 &&
          keeps_waiting(timeline, thread, ranks.front())) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Timing timing_of(const Trace& trace, int64_t wall_ns, int64_t end_ns) {
  const Report report = summarize(trace);
  return timing_of(Timeline(trace), report, wall_ns, end_ns);
}

UnfinishedRun unfinished_run_of(const Trace& trace, int64_t wall_ns, int64_t end_ns) {
  const Report report = summarize(trace);
  const Timeline timeline(trace);
  UnfinishedRun run{timing_of(timeline, report, wall_ns, end_ns),
                    report.steps().source == StepSource::period};
  const std::vector<Steps> ranks = find_ranks(timeline);
  if (ranks.empty() || !is_set(ranks.front().thread)) return run;
  const std::span<const Sample> samples = timeline.samples(ranks.front().thread);
  // An earlier sample, as of a program that has since ended, would mislead.
  if (!samples.empty() && samples.back().time_ns > end_ns - wall_ns / 10)
    run.place = location_of(trace, trace.stacks[samples.back().stack].user_frame);
  return run;
}

CountingRun counting_run_of(const Trace& trace, int64_t wall_ns, int64_t end_ns) {
  const Report report = summarize(trace);
  const Timeline timeline(trace);
  LoopCounter other_loops;
  CountingRun counting_run{timing_of(timeline, report, wall_ns, end_ns,
                                     std::bind_front(&LoopCounter::add, &other_loops)),
                           report.steps().source == StepSource::period};
  counting_run.step_kind = analyzers::StepStats{.source = report.steps().source,
                                                .unit = report.steps().unit,
                                                .batches = report.steps().batches};
  counting_run.other_counts = other_loops.per_step();
  counting_run.steady_start_ns = report.ranks.front().steady.start_ns;
  double watching = 0;
  std::vector<Steps> ranks = find_ranks(timeline);
  if (!ranks.empty()) counting_run.batch_size = batch_size_of(timeline, ranks.front());
  counting_run.has_waiting_helper = !ranks.empty() && has_waiting_helper(timeline, ranks);
  for (Steps& steps : ranks) {
    counting_run.has_crash =
        counting_run.has_crash || trace.processes[steps.process].end == ProcessEnd::killed;
    if (is_set(steps.thread))
      watching = std::max(watching, share_watching_the_clock(timeline, steps));
    counting_run.uses_gpu = counting_run.uses_gpu || timeline.has_gpu(steps.process);
    StepCounter(Rank(timeline, std::move(steps))).add_to(counting_run.counts);
  }
  counting_run.counts[Counter::recompiles] = recompiles_of(report, counting_run.timing.steps);
  const analyzers::Ledger& ledger = report.steady.ledger;
  const int64_t waiting_ns = ledger[Category::wait] + ledger[Category::unattributed] +
                             report.steady.activities[Activity::data_loading];
  // A service's steady time leaves out its waits for requests, which go by the clock too.
  const int64_t idle_ns = analyzers::phase_ns(report, analyzers::kIdlePhase);
  counting_run.wall_clock_share =
      watching + ratio(waiting_ns + idle_ns, report.steady_ns + idle_ns);
  return counting_run;
}

}  // namespace gapscope::check
