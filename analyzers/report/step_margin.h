#pragma once

#include "analyzers/device/rank.h"

namespace gapscope::analyzers {

/// The 95% margin of the rank's mean step time, or kUnknown if it has too few steps to tell.
/// Neighbouring steps are alike, so it comes from the means of up to ten long runs of them.
int64_t mean_step_margin_ns(const Rank& rank);

}  // namespace gapscope::analyzers
