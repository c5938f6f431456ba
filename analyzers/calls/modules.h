// Divides the forward and the backward passes among the modules of each model.
//
// Every outermost call of a module is timed, and some have the modules inside them recorded too.
// The others are divided as those are that call the same module in the same phase. A backward
// operator has the number of its forward one, and so that one's module; the backward passes that
// lie in windows stand for all.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/device/run_path.h"
#include "analyzers/phases/phase_lane.h"
#include "analyzers/results/modules.h"

namespace gapscope::analyzers {

Modules modules_of(const Rank& rank, const RunPath& path, const PhaseLane& phases);

}  // namespace gapscope::analyzers
