// A report on the window in which a GPU was recorded, extended to the run around it. Its ledger and
// savings become those of the run's mean step, for as many steps as the window has.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/operations/savings.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// `all` has every step of `window`'s process, and `whole` is what the host's events and samples
/// tell of its whole run.
void extend_around_window(const Rank& window, const Rank& all, Report whole,
                          const OperationSavings& fusion_gaps, Report& report);

}  // namespace gapscope::analyzers
