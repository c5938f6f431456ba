#pragma once

#include "analyzers/regression/measurements.h"

namespace gapscope::analyzers {

/// `end_ns` is when the command ended, on the trace's clock.
Timing timing_of(const Trace& trace, int64_t wall_ns, int64_t end_ns = 0);

/// With no steps, the counts are of the whole run.
Survey survey_of(const Trace& trace, int64_t wall_ns, int64_t end_ns = 0);

UnfinishedRun unfinished_run_of(const Trace& trace, int64_t wall_ns, int64_t end_ns);

}  // namespace gapscope::analyzers
