// Divides the runs of compiled programs among the scopes that their kernels were traced in.
//
// Single kernels are seen only in some runs. The other runs of a function are divided as those are.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/device/run_path.h"
#include "analyzers/results/modules.h"

namespace gapscope::analyzers {

/// The compiled function stands for the model. Empty unless the program names scopes.
Modules named_scopes_of(const Rank& rank, const RunPath& path);

}  // namespace gapscope::analyzers
