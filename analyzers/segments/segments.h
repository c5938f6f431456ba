// A run that was paused, stopped or thinned has holes, and a step must not reach across one. So the
// trace is split into the segments between its holes, each is analysed as a trace of its own, and
// their reports are added up (report_sum.h). Once a trace is full, the recorder does the same with
// what follows, and stores only the sum (thinned_summary.h).
//
//   |- 100 steps of 4 ms -|  paused  |- 50 steps of 6 ms -|  full  |- 850 steps of 4 ms -|
//         from events                      from events               from the stored sum
//
//   1,000 steps, a median of 4 ms, and 4.1 s of steady state
//
// Times and counts add. Medians do not, so the sum keeps how many steps had each length.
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
