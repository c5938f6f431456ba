// The interface between a recording and its sources. A probe is a constant that fills in the hooks
// that it needs, so the table of them takes no code to build when the library is loaded.
//
// These are the rare moments. A probe's own events never pass through here: it appends them to its
// thread's stream (threads.h), and adds what they cost to its thread's meter (cost.h).
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace gapscope::collector {

struct Settings;
class Stream;
struct Thread;

/// Python source that is compiled into the library; see cmake/EmbeddedPython.cmake.
struct Script {
  /// It runs once, when the program imports this module. "*" is for one that all others need.
  std::string_view trigger;
  const char* module;
  const char* source;
};

struct Probe {
  // ---- Loading, in every process that is preloaded into, so these must be quick.

  /// Whether this process is to be left alone altogether.
  bool (*excludes_process)() = nullptr;
  /// May export variables, as the process has a single thread, and add warnings.
  void (*prepare_environment)(Settings& settings) = nullptr;
  /// The recording stands by, and the libraries that the program was linked with are initialized.
  void (*on_load)() = nullptr;

  // ---- Starting. A forked child that is recorded starts anew.

  /// Whether this process is worth a monitor and samples, as a shell is not.
  bool (*finds_work)() = nullptr;
  /// Before a new monitor calls any hook: forgets what was told to an earlier spool.
  void (*reset)() = nullptr;
  /// The monitor has started.
  void (*start)() = nullptr;

  // ---- In a Python process, with the GIL.

  /// Hooks into what is loaded by now. It is called again whenever more may be.
  void (*attach)() = nullptr;
  /// At each import. True if the probe is waiting for its framework to load, or has attached to
  /// it; the import is then its own, and nothing but scripts is started at it.
  bool (*on_import)(std::string_view module) = nullptr;
  /// Adds the native module that its scripts import, before any script runs.
  void (*add_python_module)() = nullptr;
  std::span<const Script> scripts;

  // ---- On a thread that gets or gives up its slot.

  void (*on_thread_start)(Thread& thread) = nullptr;
  void (*on_thread_end)(Thread& thread) = nullptr;

  // ---- From the monitor, with its stream. They should not allocate; see `Monitor`.

  /// Every few milliseconds, also while the run is paused.
  void (*on_tick)(Stream& stream) = nullptr;
  /// At the start; and unless paused, every few ticks, after the process stood still, and last.
  void (*read_clocks)(Stream& stream) = nullptr;
  /// Every few ticks and last, to warn of what has ceased to work.
  void (*report_problems)(Stream& stream) = nullptr;
  /// `recording_is_paused` has changed. A pause also closes the window.
  void (*on_pause)(Stream& stream, bool paused) = nullptr;
  /// A window opens or closes. A probe whose hooks stay in place reads `window_is_open` instead.
  /// It is also closed in a forked child that is not recorded.
  void (*on_window)(bool open) = nullptr;
  /// Whether operators need to be counted between windows, which marked steps make needless.
  void (*count_operators)(bool wanted) = nullptr;
  /// What an event costs the program here, if the probe has measured that; see `event_cost_ns`.
  int64_t (*event_cost_ns)() = nullptr;

  // ---- Forking.

  /// Whether our thread has to be gone during a fork, and not merely held.
  bool (*forbids_thread_at_fork)() = nullptr;
  /// In the parent. True if the thread has to stay away longer; the probe calls `restart` later.
  bool (*delays_thread_after_fork)(void (*restart)()) = nullptr;
  /// Only the forking thread lives on, and nothing is being recorded yet.
  void (*after_fork_in_child)() = nullptr;
  /// Whether the child is recorded from its start. Otherwise it stands by.
  bool (*records_forked_child)() = nullptr;

  // ---- Ending. When the program ends a recording, the first three are called in this order.

  /// Spools what the probe still holds. It has the GIL.
  void (*flush)() = nullptr;
  /// Undoes `start`. The monitor calls it too, if the recorder has closed the spool.
  void (*stop)() = nullptr;
  /// Undoes `attach`.
  void (*detach)() = nullptr;
  /// The program is about to trace the GPU itself, which only one profiler can do.
  void (*yield_gpu)() = nullptr;
  /// After main() has called pthread_exit, no thread of ours may keep the process alive.
  void (*on_main_thread_exit)() = nullptr;
  /// In _exit, which runs no destructor. It must be async-signal-safe.
  void (*before_exit)() = nullptr;
};

/// Set once, when the library is loaded and before anything is recorded.
inline constinit std::span<const Probe* const> probes;

/// Calls the hook of each probe that has it: `call_probes(&Probe::on_window, true)`.
template <typename Hook, typename... Arguments>
void call_probes(Hook Probe::*hook, Arguments&&... arguments) {
  for (const Probe* probe : probes) {
    if (probe->*hook != nullptr) (probe->*hook)(arguments...);
  }
}

/// Likewise, until one returns true.
template <typename Hook, typename... Arguments>
bool any_probe(Hook Probe::*hook, Arguments&&... arguments) {
  for (const Probe* probe : probes) {
    if (probe->*hook != nullptr && (probe->*hook)(arguments...)) return true;
  }
  return false;
}

}  // namespace gapscope::collector
