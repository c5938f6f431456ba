// Remembers from which of the user's lines PyTorch's switches were set. Some are set in every step,
// so no Python runs here: the scripts ask when they have something to record.
#pragma once

namespace gapscope::collector::torch {

/// Adds the module that _gapscope_setters.pyi describes. Needs the GIL.
void add_setters_module();

}  // namespace gapscope::collector::torch
