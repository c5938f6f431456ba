// From a trace's memory logs to what filled memory, what grows, and why it ran out. The logs cover
// each process's whole life, pauses and thinned parts included, so this follows all other stages
// and takes only the steps from them.
#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Of the ranks of `report`, and of any other process that ran out.
MemoryReport memory_of(const Trace& trace, const Report& report);

}  // namespace gapscope::analyzers
