#pragma once

#include <map>

#include "analyzers/timeline/stack_signs.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// What others did for a thread while it was blocked: the loader's workers when it waits for a
/// batch, the framework's pool when it waits for a graph, and its fellow threads when it waits for
/// a lock, a queue, the GIL or in an event loop.
class AwaitedWork {
 public:
  AwaitedWork(const Timeline& timeline, TrackId thread);

  /// To another thread of the same process, which is cheaper than starting anew.
  void turn_to(TrackId thread) { thread_ = thread; }

  /// One of the thread's samples, with the activity and stack of the user's code that it was
  /// waiting for, if any ran.
  [[nodiscard]] Sample behind(Sample sample);

 private:
  [[nodiscard]] const Sample* fellow_at(int64_t time_ns) const;

  const Timeline* timeline_;
  TrackId thread_;
  StackSigns signs_;
  std::map<TrackId, std::vector<Sample>> pool_waits_;  // all by time
  std::vector<Sample> of_threads_;
  std::vector<Sample> of_workers_;
};

}  // namespace gapscope::analyzers
