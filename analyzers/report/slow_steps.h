#pragma once

#include "analyzers/operations/savings.h"
#include "analyzers/report/step_times.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Leaves out steps that were slow only because their thread was kept from the CPU.
SlowSteps slow_steps_of(const Rank& rank, const StepTimes& times, const Breakdown& steady,
                        const OperationSavings& fusion_gaps);

}  // namespace gapscope::analyzers
