#pragma once

#include "analyzers/report/report.h"

namespace gapscope {

/// Those of `find_ranks` that have steps, if any has.
std::vector<Steps> ranks_of_stretch(const Timeline& timeline);

/// The report on a trace that was paused or thinned. It has no ranks if nothing was recorded.
Report analyze_stretches(const Trace& trace);

/// For a timeline: the trace itself, or if it has pauses, the longest few stretches with steps like
/// the report's, in order. Warns in `report` of others. It is never empty.
std::vector<Trace> longest_stretches(Trace trace, Report& report);

}  // namespace gapscope
