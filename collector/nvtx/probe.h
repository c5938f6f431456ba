// Records the ranges and marks that a program or its libraries make with NVTX. It needs no GPU and
// no CUPTI.
//
// Each library that uses NVTX has a table of function pointers, which the library that a variable
// names may fill in. Ours append a record to the calling thread's stream, also between windows.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::nvtx {

extern const Probe kProbe;

}  // namespace gapscope::collector::nvtx
