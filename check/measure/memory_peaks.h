// Boils what a trace holds of memory down to the peaks that decide whether a program fits.
#pragma once

#include "analyzers/results/memory.h"
#include "check/measure/measurements.h"
#include "trace/model/trace.h"

namespace gapscope::check {

/// `memory` is that of the trace's report.
MemoryPeaks memory_peaks_of(const Trace& trace, const analyzers::MemoryReport& memory);

}  // namespace gapscope::check
