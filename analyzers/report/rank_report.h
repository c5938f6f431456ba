#pragma once

#include "analyzers/results/report.h"
#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// What the report says of these ranks, without what holds for the whole trace.
Report analyze_ranks(const Timeline& timeline, std::vector<Steps> ranks);

}  // namespace gapscope::analyzers
