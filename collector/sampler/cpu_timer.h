// Samples running threads with a timer on each one's own CPU clock, which never fires during a
// sleep. The signal is SIGURG: hardly any program uses it, and it is ignored by default, so one
// that is still pending across exec does no harm.
#pragma once

#include <csignal>

#include "collector/core/threads.h"

namespace gapscope::collector::sampler {

/// Installs the handler, unless the host has its own, and samples every registered thread.
void start_sampling();
void stop_sampling();

void start_cpu_timer(Thread& thread);
void stop_cpu_timer(Thread& thread);

/// For the monitor: has each sample from now on stand for so many, where the kernel allows that.
void set_timers_stride(int stride);

/// Why samples are missing, or null. Also notices that the host has taken the signal.
const char* sampling_problem();

/// The host's sigaction(): it never sees our handler, and sampling ends before it sets its own.
int sigaction_for_host(int number, const struct sigaction* action, struct sigaction* previous);

}  // namespace gapscope::collector::sampler
