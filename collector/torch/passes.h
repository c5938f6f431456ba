// Records a scope for each outermost call of a module, each backward pass and each optimizer's
// step, and for the modules inside a call in windows and now and then between them. It uses no
// module hook, which torch.compile would trace.
#pragma once

namespace gapscope::collector::torch {

/// Adds the module that _gapscope_passes.pyi describes. Needs the GIL.
void add_passes_module();

}  // namespace gapscope::collector::torch
