// The core: one process's recording from start to end, fork included. Most processes that load the
// library are shells and helpers, which must pay next to nothing, so a recording begins in stages:
//
//   stand_by          activate                     a probe finds work
//   settings only --> a spool file, a recorder --> the monitor's thread and the probes' `start`
//
// Each thread then appends to its own stream of that file, with no lock (threads.h, stream.h). The
// monitor holds the probes' cost to the budget by opening and closing windows (monitor.h, cost.h,
// window_budget.h). A forked child gets a spool of its own, or stands by again. The core knows a
// probe only by the hooks of probe.h, and a language only by language.h.
#pragma once

#include <functional>
#include <string>

#include "collector/core/settings.h"
#include "trace/spool/format.h"

namespace gapscope::collector {

/// Keeps the settings for `activate`, which a preloaded process calls once a framework appears.
void stand_by(Settings settings);

/// Starts the recording that was stood by for, once; a failure is one line on stderr.
void activate();

/// The same for a probe that has found native work, for which any process is worth sampling.
void activate_with_native_work();

/// Starts a recording now. Returns why that failed, or an empty string. `set_up` is called once
/// there is a spool and before anything is sampled, so that its time is not the program's.
std::string start_recording(Settings settings, const std::function<void()>& set_up = {});

/// Ends a recording that `start_recording` began, takes the probes out, and asks the recorder to
/// finish. Needs the GIL.
void end_recording();

/// For the monitor: ends the spool, and leaves the probes in place.
void close_spool();

/// Pauses or resumes the whole run that this process is recorded into.
void set_paused(bool paused, bool is_block = false);

/// For a system call that fails, with no effect, in a process that has several threads.
int call_without_our_thread(const std::function<int()>& call);

/// Notes that the process is ending in order. Async-signal-safe.
void note_exit();
void note_exec(spool::Exec exec);

[[nodiscard]] bool is_recording();
[[nodiscard]] bool is_standing_by();

/// The settings of the current or coming recording.
const Settings& settings();

}  // namespace gapscope::collector
