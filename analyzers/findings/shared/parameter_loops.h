// Loops that run the same elementwise operators on each of many tensors of different shapes, as a
// moving average of a model's parameters does. No leading axis can batch those, but an operator
// that takes whole lists can.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// One for each of the user's functions that has such loops. None if the framework has no cure.
std::vector<Candidate> parameter_loops(const FindingContext& context);

}  // namespace gapscope::analyzers
