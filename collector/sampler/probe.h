// Tells where each thread's time goes, also between windows and in code that no probe hooks.
//
// A thread that runs samples itself, in the handler of a timer on its own CPU clock (cpu_timer.h).
// One that is blocked gets no signal, which would cut its sleep short: the monitor reads its place
// from /proc at each tick (thread_watcher.h).
//
//   thread      running-------------blocked-------------------running------
//   its timer      x     x     x                                 x     x
//   monitor                            x    x      x    x
//
// Either way a sample is a plain copy of registers, the language's frames and the top of the native
// stack (sample.h). The recorder unwinds it, which in a handler could deadlock.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::sampler {

extern const Probe kProbe;

}  // namespace gapscope::collector::sampler
