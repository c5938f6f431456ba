#pragma once

#include "analyzers/results/report.h"
#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// Those of `find_ranks` that have steps, if any has.
std::vector<Steps> ranks_of_segment(const Timeline& timeline);

/// Whether the run was paused or stopped, or its trace thinned.
bool has_segments(const Trace& trace);

/// The report on such a trace. It has no ranks if nothing was recorded.
Report analyze_segments(const Trace& trace);

/// For a timeline: the trace itself, or if it has pauses, the longest few segments with steps like
/// the report's, in order. Warns in `report` of others. It is never empty.
std::vector<Trace> longest_segments(Trace trace, Report& report);

}  // namespace gapscope::analyzers
