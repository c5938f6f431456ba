// Processes of one trace that run their steps one after another, as the trials of a sweep do. They
// never work together, so they are not several ranks but one, at different times.
#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

struct RankInTime {
  int64_t rank = kUnknown;
  Interval steady;
};

/// For each process, the position of the first in the sequence that it continues, or else its own.
/// There are as many sequences as processes of one rank number ever ran steps at once.
std::vector<size_t> first_trials(std::span<const RankInTime> processes);

/// Makes one rank of each sequence in a trace's summary, and says so in a warning.
void join_trials(Report& summary);

}  // namespace gapscope::analyzers
