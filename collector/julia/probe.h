// Records a Julia process, whose code is compiled as it runs and has no operators to hook.
//
// A sample holds the return addresses that the frame pointers lead to (frames.h). To name them, the
// monitor copies into the spool each object that Julia lists for debuggers (code_objects.h). Matrix
// products stand in for operators (matrix_products.h), and collections come from Julia's callbacks.
// The probe attaches when the library is loaded, as it has to precede Julia's own start.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::julia {

extern const Probe kProbe;

}  // namespace gapscope::collector::julia
