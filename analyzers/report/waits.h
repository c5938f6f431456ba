#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// The rank's longest blocking calls, and the longest of each of the costliest groups of like
/// calls, each split into its own copy and what it waited for. Longest first.
std::vector<Wait> longest_waits(const Rank& rank);

}  // namespace gapscope::analyzers
