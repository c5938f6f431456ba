// The core's own thread. It lists the loaded libraries, follows pauses, adds up what the probes
// have cost, opens and closes recording windows, and gives the probes a tick every few
// milliseconds.
#pragma once

#include <atomic>
#include <cstdint>

#include "collector/core/settings.h"

namespace gapscope::collector {

/// Changes soon after a library has been loaded.
inline std::atomic<uint64_t> library_loads{0};

/// Whether operators are to be recorded now.
inline std::atomic<bool> window_is_open{false};

/// Whether what is recorded between windows has overspent, so that what can wait must.
inline std::atomic<bool> budget_is_in_debt{false};

/// Whether the run is paused. Nothing costly is recorded then, and the recorder drops the rest.
inline std::atomic<bool> recording_is_paused{false};

/// How many ticks the present one stands for, and how many samples one of a running thread is to
/// stand for; see pace.h.
inline std::atomic<int> tick_stride{1};
inline std::atomic<int> sample_stride{1};

/// The modules that the program has begun to import.
inline std::atomic<int64_t> imports{0};

/// Whether it is in a long run of them.
inline std::atomic<bool> is_importing{false};

/// Over all threads, as of the last tick.
inline std::atomic<int64_t> operators_so_far{0};
inline std::atomic<int64_t> step_marks_so_far{0};
/// For how long the program has been working at its present speed.
inline std::atomic<int64_t> steady_for_ns{0};

/// Set by a probe that needs operators beside its own events; the next tick opens a window.
inline std::atomic<bool> window_is_asked_for{false};

/// Prepares the monitor for the current spool and starts its thread.
void start_monitor(const Settings& settings);

/// Joins the thread, so that the process can fork with no thread and no lock of ours.
void suspend_monitor();
void resume_monitor();

/// For a call that the kernel refuses to a process with several threads.
void suspend_monitor_and_await_its_end();

/// If the thread is asleep, keeps it from taking any lock, which makes a fork safe for far less.
bool try_to_hold_monitor();
/// Returns whether it was held.
bool release_monitor();
/// In the child of a fork.
void forget_monitors_thread();

/// Follows the run's pause log now, and not only at one of the next ticks.
void follow_pauses_at_once();

/// Joins the thread for good.
void retire_monitor();

/// Joins the thread and takes a last reading.
void stop_monitor();

}  // namespace gapscope::collector
