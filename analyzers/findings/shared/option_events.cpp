#include "analyzers/findings/shared/option_events.h"

#include "analyzers/timeline/settings.h"

namespace gapscope::analyzers {

std::vector<EventIndex> option_events(const FindingContext& context, std::string_view name) {
  const Timeline& timeline = context.rank.timeline;
  std::vector<EventIndex> found = notes_named(timeline, context.rank.steps.process, name);
  std::erase_if(found, [&](EventIndex event) {
    return timeline[event].start_ns >= context.rank.steps.steady.end_ns;
  });
  return found;
}

}  // namespace gapscope::analyzers
