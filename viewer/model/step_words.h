// What the strip and the selection both say of one step.
#pragma once

#include "viewer/overview/overview.h"

namespace gapscope::viewer {

/// "Step 1,200", "Token 7", "Request 3"; `index` counts from 0.
std::string step_name(const Overview& overview, size_t index);

/// Why its time is not its length on the timeline; none if it is.
std::vector<std::string> step_notes(const StepSummary& step);

}  // namespace gapscope::viewer
