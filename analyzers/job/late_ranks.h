#pragma once

#include "analyzers/job/matching.h"

namespace gapscope::analyzers {

/// Adds a finding for each cause that makes ranks late, if evening it out would pay.
void find_late_ranks(std::span<const RankMatches> matches, Report& report);

}  // namespace gapscope::analyzers
