#pragma once

#include <span>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Moves the ranks' logs to the clock of the lowest rank that collectives connect them with, and
/// notes each offset. Returns that rank's position for each; only ranks with the same one compare.
std::vector<size_t> align_clocks(std::span<RankSummary> ranks);

}  // namespace gapscope::analyzers
