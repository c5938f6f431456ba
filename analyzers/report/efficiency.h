// Sums the sampled operations' work by operator and by module, and holds it against the roofline.
#pragma once

#include "analyzers/efficiency/kernel_costs.h"
#include "analyzers/report/step_times.h"
#include "analyzers/results/efficiency.h"

namespace gapscope::analyzers {

Efficiency efficiency_of(const Rank& rank, const Operations& operations, const KernelCosts& costs,
                         const StepTimes& step_times);

}  // namespace gapscope::analyzers
