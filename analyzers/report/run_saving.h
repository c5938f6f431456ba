#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/finding.h"

namespace gapscope::analyzers {

/// The first rollout and the last evaluation lie outside the steady state. A fix of a line that
/// runs mostly in those saves as much of its time there.
void add_savings_outside_steady_state(const Rank& rank, Findings& findings);

}  // namespace gapscope::analyzers
