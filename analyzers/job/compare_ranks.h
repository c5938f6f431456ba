#pragma once

#include "analyzers/report/report.h"

namespace gapscope {

/// Adds to a job's report all that takes several ranks to know. The logs are on one clock after.
void compare_ranks(Report& job);

}  // namespace gapscope
