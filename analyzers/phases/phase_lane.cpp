#include "analyzers/phases/phase_lane.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analyzers/phases/sampled_phases.h"
#include "analyzers/phases/users_ranges.h"
#include "analyzers/results/phases.h"
#include "analyzers/steps/passes.h"
#include "base/merge_runs.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::analyzers {
namespace {

class PhasePainter {
 public:
  explicit PhasePainter(Interval run) : free_(gaps_between({}, run)) {}

  [[nodiscard]] std::span<const Interval> free_time() const { return free_; }

  /// Gives the phase what is still free of the stretches. If it `counts`, each that gets any does.
  void paint(std::string_view name, std::vector<Interval> stretches, bool counts = true) {
    std::erase_if(stretches, [&](Interval stretch) { return overlapping(free_, stretch).empty(); });
    if (stretches.empty()) return;
    auto phase = std::ranges::find(lane_.phases, name, &PhaseLane::Named::name);
    if (phase == lane_.phases.end()) phase = lane_.phases.insert(phase, {std::string(name)});
    if (counts) phase->count += std::ssize(stretches);
    const auto part = static_cast<uint32_t>(phase - lane_.phases.begin());
    const std::vector<Interval> taken = union_of(std::move(stretches));
    std::vector<Interval> left;
    for (Interval piece : free_) {
      for (const Interval stretch : overlapping(taken, piece)) {
        if (stretch.start_ns > piece.start_ns) left.push_back({piece.start_ns, stretch.start_ns});
        lane_.spans.push_back({stretch.within(piece), part});
        piece.start_ns = stretch.end_ns;
      }
      if (!piece.empty()) left.push_back(piece);
    }
    free_ = std::move(left);
  }

  PhaseLane finish() && {
    paint(kOtherPhase, free_);
    merge_runs(lane_.spans,
               [](const PartSpan& a, const PartSpan& b) { return a.at.start_ns < b.at.start_ns; });
    return std::move(lane_);
  }

 private:
  PhaseLane lane_;
  std::vector<Interval> free_;
};

std::vector<Interval> ranges_with(const Rank& rank, Role role) {
  return intervals_of(rank.timeline, rank.timeline.outermost(rank.steps.thread, role));
}

/// Another profiler's trace has them among its Python calls.
std::vector<Interval> module_calls(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  std::vector<Interval> calls = intervals_of(
      timeline, timeline.scopes(rank.steps.thread, {Role::training_pass, Role::inference_pass}));
  if (!timeline.trace().metadata.contains("python_tracing")) return calls;
  const Trace& trace = timeline.trace();
  std::vector<bool> is_module(trace.labels.id_limit());
  for (size_t id = 1; id < is_module.size(); ++id)
    is_module[id] = frameworks::module_of(trace, static_cast<LabelId>(id)).has_value();
  for (const EventIndex event : timeline.events(rank.steps.thread)) {
    if (is_module[index_of(timeline[event].label)]) calls.push_back(timeline.interval(event));
  }
  return union_of(std::move(calls));
}

std::vector<Interval> backward_passes(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  std::vector<Interval> passes =
      intervals_of(timeline, timeline.scopes(rank.steps.thread, {Role::backward}));
  if (!passes.empty()) return union_of(std::move(passes));
  // Without a scope, a pass is a run of backward operators that no other operator breaks.
  std::vector<Interval> nodes;
  for (const TrackId thread : timeline.threads(rank.steps.process))
    std::ranges::copy(intervals_of(timeline, timeline.outermost(thread, Role::backward)),
                      std::back_inserter(nodes));
  const auto windows = timeline.windows(rank.steps.process);
  for (const Interval node : union_of(std::move(nodes))) {
    const Interval gap{passes.empty() ? node.start_ns : passes.back().end_ns, node.start_ns};
    const bool goes_on =
        !passes.empty() && covered_ns(windows, gap) == gap.duration_ns() &&
        std::ranges::none_of(timeline.starting_in(rank.steps.thread, gap), [&](EventIndex event) {
          return timeline.label(event).kind == EventKind::op ||
                 timeline.label(event).role == Role::optimizer_step;
        });
    goes_on ? passes.back().cover(node) : passes.push_back(node);
  }
  return passes;
}

/// Where something is computed that a backward pass may go through.
std::vector<int64_t> forward_starts(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  std::vector<int64_t> starts_ns;
  for (const EventIndex pass : sort_passes(timeline, rank.steps.thread).training)
    starts_ns.push_back(timeline[pass].start_ns);
  if (!starts_ns.empty()) return starts_ns;
  for (const EventIndex event : timeline.events(rank.steps.thread)) {
    if (timeline.label(event).kind == EventKind::op && timeline[event].correlation > 0)
      starts_ns.push_back(timeline[event].start_ns);
  }
  return starts_ns;
}

/// From the first of those since the last update, up to each backward pass.
std::vector<Interval> forward_passes(const Rank& rank, std::span<const Interval> backward) {
  if (backward.empty()) return {};
  const std::vector<int64_t> starts_ns = forward_starts(rank);
  const std::vector<Interval> updates = ranges_with(rank, Role::optimizer_step);
  std::vector<Interval> passes;
  int64_t since_ns = INT64_MIN;
  for (const Interval next : backward) {
    const auto later = std::ranges::upper_bound(updates, next.start_ns, {}, &Interval::end_ns);
    if (later != updates.begin()) since_ns = std::max(since_ns, std::prev(later)->end_ns);
    const auto first = std::ranges::lower_bound(starts_ns, since_ns);
    if (first != starts_ns.end() && *first < next.start_ns)
      passes.push_back({*first, next.start_ns});
    since_ns = next.end_ns;
  }
  return passes;
}

void paint_outer_phases(const Rank& rank, PhasePainter& painter) {
  const Steps& steps = rank.steps;
  std::vector<Interval> requests;
  requests.reserve(steps.requests.size());
  for (const ServedRequest& request : steps.requests) requests.push_back(request.at);
  painter.paint(kRequestPhase, std::move(requests));
  painter.paint(kIdlePhase, steps.idle);
  for (auto& [name, ranges] : phases_of_users_ranges(rank)) painter.paint(name, std::move(ranges));
  for (const std::string_view phase : {kEvalPhase, kRolloutPhase, kCheckpointPhase}) {
    std::vector<Interval> stretches;
    for (const Interlude& interlude : steps.interludes) {
      if (interlude.phase == phase) stretches.push_back(interlude.at);
    }
    painter.paint(phase, std::move(stretches));
  }
  std::vector<Interval> prefills;
  std::vector<Interval> tokens;
  for (const Sequence& sequence : steps.sequences) {
    prefills.push_back(sequence.prefill);
    tokens.insert(tokens.end(), sequence.tokens.begin(), sequence.tokens.end());
  }
  painter.paint(kPrefillPhase, std::move(prefills));
  painter.paint(kDecodePhase, std::move(tokens));
}

/// When the first step began, which the steady state may have left out. All before it is set-up.
int64_t start_of_loop(const Rank& rank, std::span<const Interval> forward,
                      std::span<const Interval> calls) {
  int64_t start_ns = rank.steps.steady.start_ns;
  if (!forward.empty()) start_ns = std::min(start_ns, forward.front().start_ns);
  if (!calls.empty()) start_ns = std::min(start_ns, calls.front().start_ns);
  return start_ns;
}

}  // namespace

uint32_t PhaseLane::phase_at(int64_t time_ns) const {
  const auto after = std::ranges::upper_bound(
      spans, time_ns, {}, [](const PartSpan& span) { return span.at.start_ns; });
  return (after == spans.begin() ? after : std::prev(after))->part;
}

PhaseLane lay_out_phases(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  const Interval run = rank.run();
  PhasePainter painter(run);
  paint_outer_phases(rank, painter);
  const std::span<const Interval> compiling = timeline.compiling(rank.steps.thread);
  painter.paint(kCompilePhase, {compiling.begin(), compiling.end()});
  std::vector<Interval> backward = backward_passes(rank);
  const std::vector<Interval> forward = forward_passes(rank, backward);
  const std::vector<Interval> calls =
      intervals_of(timeline, timeline.scopes(rank.steps.thread, {Role::training_call}));
  const std::vector<Interval> modules = module_calls(rank);
  painter.paint(kDataPhase, ranges_with(rank, Role::data_loading));
  painter.paint(kBackwardPhase, backward);
  painter.paint(kForwardPhase, modules);
  // An optimizer that is given a closure has the forward pass inside its step.
  const std::vector<Interval> updates = ranges_with(rank, Role::optimizer_step);
  std::vector<Interval> in_closures = forward;
  std::erase_if(in_closures, [&](Interval pass) { return overlapping(updates, pass).empty(); });
  painter.paint(kForwardPhase, std::move(in_closures), false);
  painter.paint(kOptimizerPhase, updates);
  const int64_t loop_ns = start_of_loop(rank, forward, calls);
  const bool lacks_passes = modules.empty() && !updates.empty();
  for (auto& [name, stretches] :
       phases_of_samples(rank, painter.free_time(), loop_ns, lacks_passes))
    painter.paint(name, std::move(stretches), false);
  painter.paint(kForwardPhase, forward, modules.empty());
  if (rank.steps.source != StepSource::whole_run)
    painter.paint(kSetupPhase, {{run.start_ns, loop_ns}});
  if (rank.steps.source == StepSource::training_call) {
    std::vector<Interval> steps = rank.steps.known;
    steps.push_back({loop_ns, rank.steps.steady.start_ns});
    steps.push_back({rank.steps.steady.end_ns, rank.steady.end_ns});
    painter.paint(kStepPhase, std::move(steps));
  }
  PhaseLane lane = std::move(painter).finish();
  lane.backward_passes = std::move(backward);
  return lane;
}

}  // namespace gapscope::analyzers
