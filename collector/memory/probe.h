// Counts memory for the frameworks' probes, which watch an allocator or take a census. The counting
// is done here and not by the recorder, since blocks come and go by the million (tracker.h). What
// it has found is published every few milliseconds, and at once when the peak has risen or a
// request fails, so that it outlives the process.
#pragma once

#include "collector/core/probe.h"
#include "collector/memory/tracker.h"

namespace gapscope::collector::memory {

extern const Probe kProbe;

/// Null while nothing is counted. Trackers are never freed, as other threads may still be in one.
inline constinit std::atomic<Tracker*> current_tracker{nullptr};

/// Makes one for this recording if there is none. Null if nothing is being recorded.
Tracker* tracker();

struct ThreadsMemory {
  /// Whose blocks `unreported` counts. It is null for a thread whose end we would not learn of. One
  /// that is no longer current takes no block the quick way.
  Tracker* tracker;
  Unreported unreported;
};
[[gnu::tls_model("initial-exec")]] inline thread_local ThreadsMemory threads_memory{};

/// For the slow ways: ties this thread to `tracker` if it can be, and charges it for the blocks
/// that it has counted since it last came here.
Unreported& unreported_for(Tracker& tracker);

/// The user's line, or none for a thread that runs no Python.
spool::CodePosition position_of_this_thread();

/// Changes with each new tracker.
long tracker_number();

/// Adds the module that _gapscope_memory.pyi describes. Needs the GIL.
void add_native_module();

}  // namespace gapscope::collector::memory
