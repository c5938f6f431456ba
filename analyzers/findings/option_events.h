// Reads what our recordings say of how an optimizer or a data loader is set up.
// collector/torch/_gapscope_options.py writes these events.
#pragma once

#include "analyzers/findings/context.h"

namespace gapscope::analyzers {

/// Of the rank's threads, up to the end of its steady state. Imported traces have none, and nor has
/// a stretch that begins after the object was set up.
std::vector<EventIndex> option_events(const FindingContext& context, std::string_view name);

/// The number under `key`, if there are events and all of them have the same.
std::optional<int64_t> common_option(const FindingContext& context,
                                     std::span<const EventIndex> events, const char* key);

}  // namespace gapscope::analyzers
