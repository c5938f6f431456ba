#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/collective_log.h"

namespace gapscope::analyzers {

/// Adds to a log of collectives when the critical path was communication, which comes to
/// `communication_ns` in all, and what else it was between them.
void log_work(const Rank& rank, int64_t communication_ns, CollectiveLog& log);

}  // namespace gapscope::analyzers
