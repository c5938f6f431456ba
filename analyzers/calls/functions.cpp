#include "analyzers/calls/functions.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <utility>

#include "analyzers/ledger/awaited_work.h"
#include "analyzers/ledger/sample_weights.h"
#include "analyzers/timeline/nearby_samples.h"
#include "analyzers/timeline/stack_signs.h"
#include "base/merge_runs.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// A thread's stack, and that of whoever it waits for.
using StackPair = std::pair<StackId, StackId>;
using StackTimes = std::map<StackPair, int64_t>;

/// What the process's children ran, by time, for pools that are no loader.
std::vector<Sample> running_children(const Timeline& timeline, ProcessId parent) {
  const Trace& trace = timeline.trace();
  std::vector<Sample> running;
  for (const ProcessId child : trace.processes.ids()) {
    if (child == parent || trace.processes[child].parent_pid != trace.processes[parent].pid)
      continue;
    for (const TrackId thread : timeline.threads(child)) {
      for (const Sample& sample : timeline.samples(thread)) {
        if (!sample.blocked && is_set(sample.stack)) running.push_back(sample);
      }
    }
  }
  merge_runs_by(running, &Sample::time_ns);
  return running;
}

class SampledStacks {
 public:
  SampledStacks(const Rank& rank, const RunPath& path)
      : rank_(&rank),
        serves_(rank.steps.is_service()),
        weights_(serves_ ? nominal_weights(rank.timeline, rank.steps.process)
                         : sample_weights(rank.timeline, rank.steps.thread, path.run())),
        awaited_(rank.timeline, rank.steps.thread),
        children_(running_children(rank.timeline, rank.steps.process)) {}

  [[nodiscard]] bool usable() const { return weights_.usable(); }

  void add_host(std::span<const Interval> stretches, StackTimes& times) {
    std::map<StackPair, double> weights;
    int64_t all_ns = 0;
    std::vector<HostSpan> spans;
    for (const Interval stretch : stretches) {
      all_ns += stretch.duration_ns();
      spans.clear();
      // A thread that runs the backward pass for another has no Python of its own.
      serves_ ? rank_->lane.split(stretch, spans) : spans.push_back({rank_->steps.thread, stretch});
      for (const HostSpan& span : spans) add_samples(span, weights);
    }
    spread_waits_for_batches(weights);
    double all_weights = 0;
    for (const auto& [stacks, weight] : weights) all_weights += weight;
    double so_far = 0;
    int64_t given_ns = 0;
    for (const auto& [stacks, weight] : weights) {
      so_far += weight;
      const int64_t due_ns = std::min(all_ns, scaled(all_ns, so_far / all_weights));
      times[stacks] += due_ns - std::exchange(given_ns, due_ns);
    }
    times[{}] += all_ns - given_ns;
  }

  /// A launch knows only the user's line, so it takes the stack of a sample nearby at that line.
  void add_launch(const RunPath::Launched& work, StackTimes& times) const {
    constexpr ptrdiff_t kMostLooks = 16;
    const Timeline& timeline = rank_->timeline;
    const Trace& trace = timeline.trace();
    const auto samples =
        timeline.samples(serves_ ? rank_->lane.thread_at(work.launch_ns) : rank_->steps.thread);
    const Frame& site =
        trace.frames[timeline.call_site(rank_->graph[work.segment.work].launch).site];
    const auto after =
        std::ranges::lower_bound(samples, work.launch_ns, {}, &Sample::time_ns) - samples.begin();
    const Sample* nearest = nearest_sample(samples, work.launch_ns);
    StackId stack = nearest != nullptr ? nearest->stack : StackId{};
    for (ptrdiff_t look = 0; look < kMostLooks && is_set(site.file); ++look) {
      const ptrdiff_t at = look % 2 == 0 ? after + look / 2 : after - 1 - look / 2;
      if (at < 0 || at >= std::ssize(samples)) continue;
      const StackId near = samples[static_cast<size_t>(at)].stack;
      const Frame& line = trace.frames[trace.stacks[near].user_frame];
      if (line.file != site.file || line.line != site.line) continue;
      stack = near;
      break;
    }
    times[{stack, {}}] += work.segment.at.duration_ns();
  }

 private:
  void add_samples(HostSpan span, std::map<StackPair, double>& weights) {
    awaited_.turn_to(span.thread);
    const bool is_idle = !overlapping(rank_->steps.idle, span.at).empty();
    for (const Sample& sample :
         samples_in(rank_->timeline.samples(span.thread), span.at.start_ns, span.at.end_ns - 1)) {
      const double weight = sample.blocked ? weights_.blocked_ns : weights_.running_ns;
      if (weight <= 0) continue;
      const Sample* worker = sample.blocked && sample.activity == Activity::data_loading
                                 ? sample_around(children_, sample.time_ns)
                                 : nullptr;
      if (worker != nullptr && worker->activity == Activity::data_loading) {
        waits_for_batches_[{sample.stack, worker->track}] += weight;
      } else {
        weights[{sample.stack, is_idle ? StackId{} : awaited_by(sample)}] += weight;
      }
    }
  }

  /// A batch is late for all that went into it, and not just for what was done last.
  void spread_waits_for_batches(std::map<StackPair, double>& weights) {
    for (const auto& [wait, weight] : std::exchange(waits_for_batches_, {})) {
      std::map<StackId, int64_t> counts;
      int64_t all = 0;
      for (const Sample& sample : rank_->timeline.samples(wait.second)) {
        if (sample.blocked || sample.activity != Activity::data_loading) continue;
        ++counts[sample.stack];
        ++all;
      }
      for (const auto& [stack, count] : counts)
        weights[{wait.first, stack}] += weight * ratio(count, all);
    }
  }

  StackId awaited_by(const Sample& sample) {
    if (!sample.blocked) return {};
    if (const StackId stack = awaited_.behind(sample).stack; stack != sample.stack) return stack;
    const bool may_await = sample.activity == Activity::lock || sample.activity == Activity::io ||
                           sample.activity == Activity::data_loading;
    const Sample* child = may_await ? sample_around(children_, sample.time_ns) : nullptr;
    return child != nullptr ? child->stack : StackId{};
  }

  const Rank* rank_;
  bool serves_;
  SampleWeights weights_;
  AwaitedWork awaited_;
  std::vector<Sample> children_;
  std::map<std::pair<StackId, TrackId>, double> waits_for_batches_;
};

/// Each stretch goes to the innermost event around it that has a stack.
void add_traced_calls(const Rank& rank, const RunPath& path, StackTimes& times) {
  const Timeline& timeline = rank.timeline;
  const Interval run = path.run();
  std::vector<std::pair<int64_t, StackId>> open = {{INT64_MAX, {}}};
  int64_t now_ns = run.start_ns;
  const auto advance_to = [&](int64_t time_ns) {
    while (true) {
      const int64_t until_ns = std::clamp(std::min(open.back().first, time_ns), now_ns, run.end_ns);
      if (until_ns > now_ns)
        times[{open.back().second, {}}] +=
            path.cost_ns({std::exchange(now_ns, until_ns), until_ns});
      if (open.back().first > time_ns) return;
      open.pop_back();
    }
  };
  // An annotation outlives the call that opens it.
  const bool has_calls = timeline.trace().metadata.contains("python_tracing");
  for (const EventIndex event : timeline.events(rank.steps.thread)) {
    if (!is_set(timeline[event].stack) ||
        (has_calls && timeline.label(event).kind != EventKind::call))
      continue;
    advance_to(timeline[event].start_ns);
    open.emplace_back(timeline[event].end_ns(), timeline[event].stack);
  }
  advance_to(run.end_ns);
}

class TreeBuilder {
 public:
  explicit TreeBuilder(const Trace& trace) : trace_(&trace), signs_(trace) {}

  void add(StackPair stacks, int64_t ns) {
    std::vector<FrameId> frames;  // the innermost first
    for (StackId at = stacks.second; is_set(at) && !signs_.of_top(at).has(Sign::starts_worker);
         at = trace_->stacks[at].caller)
      frames.push_back(trace_->stacks[at].frame);
    for (StackId at = stacks.first; is_set(at); at = trace_->stacks[at].caller)
      frames.push_back(trace_->stacks[at].frame);
    uint32_t node = 0;
    for (const FrameId id : std::views::reverse(frames)) {
      const Frame& frame = trace_->frames[id];
      // Our own wrappers are no part of the program.
      if (frame.owner == Owner::profiler && id != frames.front()) continue;
      node = callee(node, frame);
      const int64_t line_ns = lines_ns_[{node, static_cast<uint32_t>(frame.line)}] += ns;
      if (line_ns <= costliest_line_ns_[node]) continue;
      costliest_line_ns_[node] = line_ns;
      tree.nodes[node].line = frame.line;
    }
    tree.nodes[node].self_ns += ns;
  }

  CallTree tree{.nodes = std::vector<CallNode>(1)};

 private:
  uint32_t callee(uint32_t caller, const Frame& frame) {
    const auto [entry, is_new] = nodes_.try_emplace(
        {caller, static_cast<uint32_t>(frame.file), static_cast<uint32_t>(frame.function)},
        static_cast<uint32_t>(tree.nodes.size()));
    if (is_new) {
      tree.nodes.push_back({caller, std::string(trace_->strings[frame.function]),
                            std::string(trace_->strings[frame.file]), frame.line, frame.owner});
      costliest_line_ns_.push_back(0);
    }
    return entry->second;
  }

  const Trace* trace_;
  StackSigns signs_;
  FlatMap<std::array<uint32_t, 3>, uint32_t> nodes_;
  FlatMap<std::array<uint32_t, 2>, int64_t> lines_ns_;
  std::vector<int64_t> costliest_line_ns_ = {0};
};

}  // namespace

CallTree call_tree_of(const Rank& rank, const RunPath& path, const PhaseLane& phases) {
  if (path.run().empty()) return {};
  StackTimes times;
  if (SampledStacks sampled(rank, path); sampled.usable()) {
    // A phase's length is exact, while the rate of samples varies with the machine's load.
    std::vector<std::vector<Interval>> by_phase(phases.phases.size());
    for (const PartSpan& span : phases.spans) {
      for (const Interval stretch : overlapping(path.on_host(), span.at))
        by_phase[span.part].push_back(stretch.within(span.at));
    }
    for (const std::vector<Interval>& stretches : by_phase) sampled.add_host(stretches, times);
    for (const RunPath::Launched& work : path.launched_in(path.run()))
      sampled.add_launch(work, times);
  } else {
    add_traced_calls(rank, path, times);
  }
  TreeBuilder builder(rank.timeline.trace());
  for (const auto& [stacks, ns] : times) {
    if (ns > 0) builder.add(stacks, ns);
  }
  return std::move(builder.tree);
}

}  // namespace gapscope::analyzers
