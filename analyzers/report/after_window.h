// What holds a program up after the window in which its GPU was recorded: checkpoints, compiles, a
// loader that falls behind. The host's samples alone tell these.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/ledger/ledger.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Adds those findings and slow steps to the report on the run's mean step. `step_ns` is what one
/// of the window's takes without the recording.
void add_stalls_after_window(const Rank& window, int64_t step_ns,
                             const OperationSavings& fusion_gaps, Report& report);

}  // namespace gapscope::analyzers
