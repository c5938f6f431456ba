#pragma once

#include "analyzers/report/report.h"

namespace gapscope {

/// Those of `find_ranks` that have steps, if any has.
std::vector<Steps> ranks_of_stretch(const Timeline& timeline);

/// The report on a trace that was paused or thinned. It has no ranks if nothing was recorded.
Report analyze_stretches(const Trace& trace);

}  // namespace gapscope
