#include "analyzers/steps/marked_steps.h"

#include <map>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// The events of one role that no other of that role encloses.
std::vector<EventIndex> outermost(const Timeline& timeline, TrackId thread, Role role) {
  std::vector<EventIndex> found;
  for (const EventIndex event : timeline.events(thread)) {
    if (timeline.label(event).role == role &&
        (found.empty() || timeline[event].start_ns >= timeline[found.back()].end_ns())) {
      found.push_back(event);
    }
  }
  return found;
}

std::vector<Interval> between_bounds(const std::vector<int64_t>& bounds_ns) {
  std::vector<Interval> steps;
  for (size_t i = 1; i < bounds_ns.size(); ++i) steps.push_back({bounds_ns[i - 1], bounds_ns[i]});
  return steps;
}

std::vector<Interval> from_user_marks(const Timeline& timeline, TrackId thread) {
  std::vector<int64_t> bounds_ns;
  for (const EventIndex mark : outermost(timeline, thread, Role::step_mark)) {
    bounds_ns.push_back(timeline[mark].start_ns);
  }
  return between_bounds(bounds_ns);
}

size_t work_in(const Timeline& timeline, TrackId thread, Interval step) {
  const auto events = timeline.events(thread);
  const auto start_of = [&](EventIndex event) { return timeline[event].start_ns; };
  return static_cast<size_t>(std::count_if(
      std::ranges::lower_bound(events, step.start_ns, {}, start_of),
      std::ranges::lower_bound(events, step.end_ns, {}, start_of),
      [&](EventIndex event) { return timeline.label(event).kind != EventKind::call; }));
}

std::vector<Interval> from_profiler_steps(const Timeline& timeline, TrackId thread) {
  const std::vector<EventIndex> marks = outermost(timeline, thread, Role::profiler_step);
  std::vector<int64_t> bounds_ns;
  bounds_ns.reserve(marks.size() + 1);
  for (const EventIndex mark : marks) bounds_ns.push_back(timeline[mark].start_ns);
  if (!marks.empty()) bounds_ns.push_back(timeline[marks.back()].end_ns());
  std::vector<Interval> steps = between_bounds(bounds_ns);
  // Stopping the profiler closes one more step, in which the program did next to nothing.
  if (steps.size() > 1 && 4 * work_in(timeline, thread, steps.back()) <
                              work_in(timeline, thread, steps[steps.size() - 2])) {
    steps.pop_back();
  }
  return steps;
}

/// With several optimizers, a step is one round of the call that is made most often.
std::vector<EventIndex> most_frequent_call(const Timeline& timeline,
                                           std::span<const EventIndex> all) {
  std::map<std::pair<LabelId, FrameId>, std::vector<EventIndex>> by_call;
  for (const EventIndex event : all) {
    by_call[{timeline[event].label, timeline.call_site(event).site}].push_back(event);
  }
  const auto best = std::ranges::max_element(by_call, {}, [&](const auto& call) {
    return std::pair(call.second.size(), timeline[call.second.back()].end_ns());
  });
  return best == by_call.end() ? std::vector<EventIndex>() : best->second;
}

std::vector<Interval> from_optimizer(const Timeline& timeline, TrackId thread) {
  const std::vector<EventIndex> calls =
      most_frequent_call(timeline, outermost(timeline, thread, Role::optimizer_step));
  std::vector<int64_t> gaps_ns;
  for (size_t i = 1; i < calls.size(); ++i) {
    gaps_ns.push_back(timeline[calls[i]].start_ns - timeline[calls[i - 1]].end_ns());
  }
  // A loop over optimizers leaves no time for a forward and a backward pass between them.
  const int64_t back_to_back_ns = std::min(150 * kMicrosecondNs, quantile(gaps_ns, 0.9) / 4);
  std::vector<int64_t> bounds_ns;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (i == gaps_ns.size() || gaps_ns[i] >= back_to_back_ns) {
      bounds_ns.push_back(timeline[calls[i]].end_ns());
    }
  }
  return between_bounds(bounds_ns);
}

}  // namespace

std::optional<Steps> marked_steps(const Timeline& timeline, ProcessId process) {
  for (const auto& [source, find] : {std::pair(StepSource::marks, &from_user_marks),
                                     {StepSource::profiler_step, &from_profiler_steps},
                                     {StepSource::optimizer, &from_optimizer}}) {
    Steps best{.process = process, .source = source};
    for (const TrackId thread : timeline.threads(process)) {
      std::vector<Interval> steps = find(timeline, thread);
      if (steps.size() <= best.known.size()) continue;
      best.thread = thread;
      best.known = std::move(steps);
    }
    if (best.known.empty()) continue;
    best.steady = {best.known.front().start_ns, best.known.back().end_ns};
    best.count = std::ssize(best.known);
    if (!best.steady.empty()) return best;
  }
  return {};
}

}  // namespace gapscope::analyzers
