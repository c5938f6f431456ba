#pragma once

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// What others did for a thread while it was blocked: the loader's workers when it waits for a
/// batch, the framework's pool when it waits for a graph, and its fellow threads when it waits for
/// a lock, a queue or the GIL.
class AwaitedWork {
 public:
  AwaitedWork(const Timeline& timeline, TrackId thread);

  /// One of the thread's samples, with the activity and stack of the user's code that it was
  /// waiting for, if any ran.
  [[nodiscard]] Sample behind(Sample sample) const;

 private:
  std::vector<Sample> pool_waits_;  // all by time
  std::vector<Sample> of_threads_;
  std::vector<Sample> of_workers_;
};

}  // namespace gapscope::analyzers
