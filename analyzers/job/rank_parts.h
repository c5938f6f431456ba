#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Makes one rank of those that are the same process at different times, as in the files that a
/// profiler writes for each round of its schedule.
void join_parts_of_ranks(Report& job);

}  // namespace gapscope::analyzers
