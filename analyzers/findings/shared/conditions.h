// What has to hold for compiling or capturing code to keep its results. Each text follows the
// advice, and is empty where there is nothing to say.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

std::string conditions_of_compiling(const FindingContext& context,
                                    const OperationIndices& selected);

/// Of the whole step, as one CUDA graph or one compiled function.
std::string conditions_of_capturing(const FindingContext& context);

}  // namespace gapscope::analyzers
