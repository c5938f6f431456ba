// What our recordings say of how the framework, an optimizer or a data loader is set up. A probe
// writes these events, with the options in their attributes. Imported traces have none, and nor has
// a segment that begins after the set-up.
#pragma once

#include <string_view>
#include <vector>

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// By time.
std::vector<EventIndex> notes_named(const Timeline& timeline, ProcessId process,
                                    std::string_view name);

/// The last event that gives a setting's value, or kNoEvent.
EventIndex setting_named(const Timeline& timeline, ProcessId process, std::string_view name);

}  // namespace gapscope::analyzers
