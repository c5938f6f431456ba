// A period in the operators may be that of an inner loop, if nothing marks the step around it.
#pragma once

#include "analyzers/operations/operations.h"

namespace gapscope::analyzers {

/// See `Operations::rounds`.
double rounds_in_one_call(const Rank& rank, const Operations& operations);

}  // namespace gapscope::analyzers
