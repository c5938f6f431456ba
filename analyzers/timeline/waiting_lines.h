#pragma once

#include <vector>

#include "trace/model/trace.h"

namespace gapscope::analyzers {

class Timeline;

/// The lines at which a process waited for its backward pass. Beside a device that pass runs on a
/// thread with no Python stack, and the waiting line is the only one that its work has.
class WaitingLines {
 public:
  WaitingLines(const Timeline& timeline, ProcessId process);

  /// The line of the pass that was running then; none if no wait was ever seen.
  [[nodiscard]] FrameId at(int64_t time_ns) const;
  /// Whether the thread is one that waited, and so has lines of its own.
  [[nodiscard]] bool waits(TrackId thread) const;

 private:
  std::vector<std::pair<int64_t, FrameId>> sightings_;  // by time
  std::vector<TrackId> waiting_threads_;
};

}  // namespace gapscope::analyzers
