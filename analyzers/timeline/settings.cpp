#include "analyzers/timeline/settings.h"

#include <algorithm>
#include <ranges>

#include "trace/model/attributes.h"

namespace gapscope::analyzers {

std::vector<EventIndex> notes_named(const Timeline& timeline, ProcessId process,
                                    std::string_view name) {
  std::vector<EventIndex> found;
  for (const TrackId thread : timeline.threads(process)) {
    for (const EventIndex event : timeline.notes(thread)) {
      if (timeline.trace().name(timeline[event].label) == name) found.push_back(event);
    }
  }
  std::ranges::stable_sort(found, {}, [&](EventIndex event) { return timeline[event].start_ns; });
  return found;
}

EventIndex setting_named(const Timeline& timeline, ProcessId process, std::string_view name) {
  const std::vector<EventIndex> settings = notes_named(timeline, process, "setting");
  for (const EventIndex event : std::views::reverse(settings)) {
    if (text_attribute(timeline.trace(), timeline[event], "name") == name) return event;
  }
  return kNoEvent;
}

}  // namespace gapscope::analyzers
