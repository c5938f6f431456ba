// Counts the padding in a mask or a batch of indices. It reads their memory, since an operator
// would be seen by the program's modes, tracers and profilers.
#pragma once

namespace gapscope::collector::torch {

/// Adds the module that _gapscope_padding_counts.pyi describes. Needs the GIL.
void add_padding_counts_module();

}  // namespace gapscope::collector::torch
