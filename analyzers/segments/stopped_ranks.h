#pragma once

#include "base/interval.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// When a process that the report is about stood stopped; sorted and disjoint. A helper's stop is
/// not among them: the program may have stopped it, and runs on or truly waits.
std::vector<Interval> stops_of_ranks(const Trace& trace);

/// Sorted and disjoint.
std::vector<Interval> with_stops(std::span<const Interval> pauses, std::vector<Interval> stops);

}  // namespace gapscope::analyzers
