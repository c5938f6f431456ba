// How long each step took, and whether that grew.
#pragma once

#include <vector>

#include "analyzers/device/rank.h"
#include "analyzers/operations/savings.h"
#include "analyzers/results/rank_summary.h"
#include "analyzers/results/trend.h"

namespace gapscope::analyzers {

struct StepTimes {
  explicit StepTimes(const Rank& rank);

  /// The time in the steady state that belongs to no step; sorted and disjoint.
  std::vector<Interval> apart;
  /// Of each known step, without that. A request's is its latency.
  std::vector<int64_t> own_ns;
};

StepStats step_stats_of(const Rank& rank, const StepTimes& times);

StepTrend trend_of(const Rank& rank, const StepTimes& times, const OperationSavings& fusion_gaps);

}  // namespace gapscope::analyzers
