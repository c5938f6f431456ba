// CUDA and NVTX each load the one library that a variable names, and announce themselves to it.
#pragma once

#include <string_view>

#include "collector/core/settings.h"

namespace gapscope::collector::cupti {

/// Points the variable at this library. If another tool holds it, warns that `what` is not
/// recorded.
void claim_injection_variable(const char* variable, std::string_view what, Settings& settings);

/// Starts recording because CUDA or NVTX has appeared; false if this process is not recorded.
bool activate_for_injection();

}  // namespace gapscope::collector::cupti
