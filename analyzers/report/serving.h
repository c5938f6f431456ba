#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/latencies.h"

namespace gapscope::analyzers {

/// Of those that end in the steady state.
Requests requests_of(const Rank& rank);

Generation generation_of(const Rank& rank);

}  // namespace gapscope::analyzers
