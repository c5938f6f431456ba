// The library that is injected into a program. It has to see what the program does, with no change
// to its code, at a small and bounded cost, and without ever harming it.
//
// So it only copies raw facts into a spool, from which the recorder makes the trace in another
// process. Each source of facts is a probe, in a folder of its own. `core/` runs a recording and
// tells the probes what happens, but knows none of them: the entry points in this folder hand it
// the table below. A folder includes only those that are drawn under it:
//
//   preload.cpp, api.cpp, exec.cpp     where the loader, libc and the Python package come in
//   nvtx  attach
//   cupti
//   torch  jax  tensorflow  autograd  services  julia
//   memory
//   python
//   sampler
//   core   arch
#pragma once

#include <array>

#include "collector/attach/probe.h"
#include "collector/autograd/probe.h"
#include "collector/cupti/probe.h"
#include "collector/jax/probe.h"
#include "collector/julia/probe.h"
#include "collector/memory/probe.h"
#include "collector/nvtx/probe.h"
#include "collector/python/probe.h"
#include "collector/sampler/probe.h"
#include "collector/services/probe.h"
#include "collector/tensorflow/probe.h"
#include "collector/torch/probe.h"

namespace gapscope::collector {

/// Hooks are called, and scripts run, in this order.
inline constexpr std::array kProbes = {
    &python::kProbe,      // first, as the frameworks' probes build on it
    &memory::kProbe,      // what the frameworks allocate
    &julia::kProbe,       // collections, matrix products, compiled code
    &torch::kProbe,       // operators, ranges, compiles
    &jax::kProbe,         // dispatches, XLA's runs and kernels, compiles
    &tensorflow::kProbe,  // eager operators, traced functions
    &cupti::kProbe,       // CUDA calls and device work
    &nvtx::kProbe,        // ranges and marks
    &autograd::kProbe,    // backward passes
    &services::kProbe,    // handlers, jobs and tasks
    &attach::kProbe,      // a recording that was asked for from outside
    &sampler::kProbe,     // last, so that a tick spools Julia's new code before its samples
};

}  // namespace gapscope::collector
