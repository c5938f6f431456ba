#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/compiles.h"

namespace gapscope::analyzers {

Compiles compiles_of(const Rank& rank);

}  // namespace gapscope::analyzers
