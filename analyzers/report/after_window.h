// What holds a program up after the window in which its GPU was recorded: checkpoints, compiles, a
// loader that falls behind. The host's samples alone tell these.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/ledger/ledger.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Adds those findings and slow steps to the window's report, which has been extended to its run,
/// and makes every saving a share of all the steady steps.
void add_stalls_after_window(const Rank& window, const OperationSavings& fusion_gaps,
                             Report& report);

}  // namespace gapscope::analyzers
