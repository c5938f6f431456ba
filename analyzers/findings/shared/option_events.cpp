#include "analyzers/findings/shared/option_events.h"

namespace gapscope::analyzers {

std::vector<EventIndex> option_events(const FindingContext& context, std::string_view name) {
  const Timeline& timeline = context.rank.timeline;
  std::vector<EventIndex> found;
  for (const TrackId thread : timeline.threads(context.rank.steps.process)) {
    for (const EventIndex event :
         timeline.starting_in(thread, {INT64_MIN, context.rank.steps.steady.end_ns})) {
      if (timeline.label(event).role == Role::profiler &&
          context.trace.name(timeline[event].label) == name)
        found.push_back(event);
    }
  }
  return found;
}

}  // namespace gapscope::analyzers
