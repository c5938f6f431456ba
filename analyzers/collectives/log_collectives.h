#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Fills in the rank's log, and what of its communication needs no peer to know.
void log_collectives(const Rank& rank, RankSummary& summary);

/// Adds the log and the communication of the same process at a later time.
void append_collectives(RankSummary& rank, const RankSummary& later);

}  // namespace gapscope::analyzers
