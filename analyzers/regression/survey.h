#pragma once

#include "analyzers/regression/measurements.h"

namespace gapscope {

Timing timing_of(const Trace& trace, int64_t wall_ns);

/// With no steps, the counts are of the whole run.
Survey survey_of(const Trace& trace, int64_t wall_ns);

}  // namespace gapscope
