// The requests of a server that is written by hand, which no hook has recorded.
#pragma once

#include <vector>

#include "analyzers/steps/steps.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// Each call of the model, or each generated text, is a request. It reaches as far to either side
/// as its thread was not waiting for the next one, which is known to about a sample.
std::vector<ServedRequest> requests_of_served_loops(const Timeline& timeline, ProcessId process);

}  // namespace gapscope::analyzers
