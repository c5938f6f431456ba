// Reads what our recordings say of how an optimizer or a data loader is set up.
// A probe writes these events, with the options in their attributes.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// Of the rank's threads, up to the end of its steady state. Imported traces have none, and nor has
/// a segment that begins after the object was set up.
std::vector<EventIndex> option_events(const FindingContext& context, std::string_view name);

}  // namespace gapscope::analyzers
