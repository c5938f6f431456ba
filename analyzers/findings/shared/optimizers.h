// What the trace shows of the optimizers that run eagerly.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// All optimizers of one class.
struct EagerOptimizer {
  frameworks::OptimizerUse use;
  /// The eager operators of those of its steps that use no fused kernel.
  OperationIndices unfused;
};

/// Those of the sampled steps, by name.
std::vector<EagerOptimizer> optimizers_of(const FindingContext& context);

}  // namespace gapscope::analyzers
