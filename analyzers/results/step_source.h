#pragma once

#include "base/vocabulary.h"

namespace gapscope::analyzers {

/// From the best evidence to none.
GAPSCOPE_VOCABULARY(StepSource, marks, profiler_step, optimizer, training_call, request, token,
                    period, whole_run);

}  // namespace gapscope::analyzers
