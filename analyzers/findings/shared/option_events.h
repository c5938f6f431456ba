#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// Those of timeline/settings.h, up to the end of the rank's steady state.
std::vector<EventIndex> option_events(const FindingContext& context, std::string_view name);

}  // namespace gapscope::analyzers
