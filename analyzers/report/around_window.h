// A report on the window in which a GPU was recorded, extended to the run around it. The ledger
// stays that of the window's steps. Outside it, times are known, but not what the host waited for.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// `all` has every step of `window`'s process, and `whole` is what the host's events and samples
/// tell of its whole run.
void extend_around_window(const Rank& window, const Rank& all, Report whole, Report& report);

}  // namespace gapscope::analyzers
