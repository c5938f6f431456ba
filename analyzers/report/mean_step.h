// The ledger of the mean step of a run whose GPU was recorded only in a window. Outside it, a step
// is taken to be made up as those inside are, but for what the host's samples show more of.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/breakdown.h"

namespace gapscope::analyzers {

struct MeanStep {
  /// For as many steps as the window has.
  Breakdown breakdown;
  /// How much of the window's work the mean step has: less than 1 if the other steps are lighter.
  double likeness = 1;
};

/// What the host did in those stretches, without a service's idle time.
Breakdown host_while_busy(const Rank& rank, std::span<const Interval> stretches);

/// `recorded` is the window's own breakdown, and `all` has every step of its process.
MeanStep mean_step_of(const Rank& window, const Breakdown& recorded, const Rank& all);

}  // namespace gapscope::analyzers
