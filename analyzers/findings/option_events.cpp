#include "analyzers/findings/option_events.h"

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

std::optional<int64_t> common_option(const FindingContext& context,
                                     std::span<const EventIndex> events, const char* key) {
  std::set<DetailId> details;
  for (const EventIndex event : events) details.insert(context.rank.timeline[event].detail);
  std::set<std::optional<int64_t>> values;
  for (const DetailId detail : details)
    values.insert(integer_attribute(context.trace, detail, key));
  return values.size() == 1 ? *values.begin() : std::nullopt;
}

}  // namespace gapscope::analyzers
