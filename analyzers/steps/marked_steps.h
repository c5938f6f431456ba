// Steps that the program or its framework marks with ranges.
#pragma once

#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// Nothing if no thread of the process has enough marks of any kind.
std::optional<Steps> marked_steps(const Timeline& timeline, ProcessId process);

}  // namespace gapscope::analyzers
