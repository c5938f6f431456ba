#pragma once

#include <map>

#include "analyzers/device/rank.h"
#include "analyzers/ledger/ledger_lane.h"

namespace gapscope::analyzers {

/// A rank's steady state in time: where its critical path ran, and what each instant is charged to.
struct LedgerOverTime {
  LedgerLane lane;
  /// Sorted and disjoint. On a stream, it includes the gap before the work.
  std::map<TrackId, std::vector<Interval>> path;
};

/// Over the whole steady state the lane agrees with the report's ledger, except that a stretch with
/// several samples of its own is divided by those alone.
LedgerOverTime ledger_over_time(const Rank& rank);

}  // namespace gapscope::analyzers
