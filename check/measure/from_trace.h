// Boils the trace of one run down to its measurements.
#pragma once

#include "check/measure/measurements.h"
#include "trace/model/trace.h"

namespace gapscope::check {

/// `end_ns` is when the command ended, on the trace's clock.
Timing timing_of(const Trace& trace, int64_t wall_ns, int64_t end_ns = 0);

/// With no steps, the counts are of the whole run.
CountingRun counting_run_of(const Trace& trace, int64_t wall_ns, int64_t end_ns = 0);

UnfinishedRun unfinished_run_of(const Trace& trace, int64_t wall_ns, int64_t end_ns);

}  // namespace gapscope::check
