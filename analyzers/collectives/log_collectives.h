// To tell who waits for whom takes all ranks at once, but the events of all do not fit in memory.
// So each rank is boiled down to a log: its collectives, when communication was on its critical
// path, and what that path did otherwise, in slices cut where collectives start and end.
//
//   all-reduce in flight              |-----------------|
//   critical path        |-train.py:7-|-train.py:9-|wait|-train.py:12-|
//                                      hidden       exposed
//
// job/ compares the logs, and needs no event.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Fills in the rank's log, and what of its communication needs no peer to know.
void log_collectives(const Rank& rank, RankSummary& summary);

/// Adds the log and the communication of the same process at a later time.
void append_collectives(RankSummary& rank, const RankSummary& later);

}  // namespace gapscope::analyzers
