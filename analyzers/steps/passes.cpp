#include "analyzers/steps/passes.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <string>
#include <utility>

#include "trace/model/marks.h"

namespace gapscope::analyzers {

std::vector<EventIndex> passes_of(const Timeline& timeline, TrackId thread) {
  return timeline.scopes(thread, {Role::training_pass, Role::inference_pass, Role::training_call,
                                  Role::compiled_call});
}

SortedPasses sort_passes(const Timeline& timeline, TrackId thread) {
  SortedPasses sorted;
  // Going back from a backward pass, the first call of each module is one that it goes through.
  bool precedes_backward = false;
  std::set<std::pair<LabelId, FrameId>> met;
  for (const EventIndex scope : std::views::reverse(timeline.scopes(thread))) {
    const Role role = timeline.label(scope).role;
    if (role == Role::backward || role == Role::optimizer_step) {
      precedes_backward = role == Role::backward;
      met.clear();
    } else if (role == Role::training_pass) {
      sorted.training.push_back(scope);
      // A loss is a module too, and is seldom switched.
      if (!met.empty()) precedes_backward = false;
    } else if (role == Role::inference_pass || role == Role::compiled_call) {
      precedes_backward = precedes_backward &&
                          met.emplace(timeline[scope].label, timeline.call_site(scope).site).second;
      const bool trains =
          precedes_backward && timeline[scope].correlation == kEvaluatesWithGradients;
      (trains ? sorted.training : sorted.inference).push_back(scope);
    }
  }
  std::ranges::reverse(sorted.training);
  std::ranges::reverse(sorted.inference);
  return sorted;
}

bool omits_passes(const Timeline& timeline, ProcessId process) {
  return std::ranges::any_of(timeline.threads(process), [&](TrackId thread) {
    return !timeline.scopes(thread, {Role::profiler}).empty();
  });
}

std::vector<Interval> intervals_of(const Timeline& timeline, std::span<const EventIndex> events) {
  std::vector<Interval> intervals;
  intervals.reserve(events.size());
  for (const EventIndex event : events) intervals.push_back(timeline.interval(event));
  return intervals;
}

}  // namespace gapscope::analyzers
