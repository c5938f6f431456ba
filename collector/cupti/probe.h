// Records CUDA calls and device work through CUPTI's activity API, with the program's own libcupti.
//
// The driver loads this library by a variable and announces itself in cuInit (injection.h). From
// then on CUPTI fills buffers that we lend it, whether or not a window is open, and a thread of
// ours empties them (flusher.h). Only a call's place in the program is taken on the calling thread
// (call_sites.h), and the recorder joins the three by their correlation id:
//
//   program's thread   site 7: train.py:12
//   CUPTI's buffers    call 7: cudaLaunchKernel     kernel 7: sgemm, on stream 1
//
// CUPTI serves one client, so we step aside when the program starts a profiler (handover.cpp).
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::cupti {

extern const Probe kProbe;

/// Leaves CUPTI to another profiler for the rest of the process's life.
void yield();

/// Starts tracing in a process whose CUDA may be running already, for as long as it is attached to.
/// Unless that is wanted, it only says what is missing.
void start_late(bool is_wanted);

}  // namespace gapscope::collector::cupti
