#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Adds to a job's report all that takes several ranks to know. The logs are on one clock after.
void compare_ranks(Report& job);

}  // namespace gapscope::analyzers
