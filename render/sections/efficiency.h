#pragma once

#include <string>

#include "analyzers/results/report.h"

namespace gapscope::render {

/// For a compute-bound step with no finding: whether its kernels leave anything to gain, and what
/// was not examined. It begins with "Nothing to gain" only if they run near the peak.
std::string kernels_verdict(const analyzers::Report& report);

}  // namespace gapscope::render
