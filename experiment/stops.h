// Takes the time in which a program stood stopped out of its trace.
#pragma once

#include <span>

#include "base/interval.h"
#include "trace/model/trace.h"

namespace gapscope::experiment {

/// Whether a part of the program went on running in `stops`, which are sorted and disjoint.
bool ran_during(const Trace& trace, std::span<const Interval> stops);

/// Moves every time back by the length of the stops before it.
void remove_stops(Trace& trace, std::span<const Interval> stops);

}  // namespace gapscope::experiment
