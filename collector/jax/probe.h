// Records JAX, which has no callbacks to offer, and whose calls return before their work is done.
//
// _gapscope_jax.py puts native hooks in front of each jitted function (dispatch.h) and of reads and
// waits (transfers.h). Between windows a short call is only counted. On the CPU, the work itself is
// followed from the calling side, by whether its results are ready (executor.h), and XLA's own
// profiler is switched on now and then to see single kernels (kernel_windows.h):
//
//   Python     [call f] [call g] [wait for g.............]
//   executor        [run of f........][run of g..........]
//
// Compiles and their reasons are recorded by the scripts, and memory is counted now and then
// (census.h). The GIL guards all of the probe's state.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::jax {

extern const Probe kProbe;

}  // namespace gapscope::collector::jax
