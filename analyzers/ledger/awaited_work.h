#pragma once

#include "analyzers/timeline/timeline.h"

namespace gapscope {

/// What others did for a thread while it was blocked: the loader's workers when it waits for a
/// batch, and its fellow threads when it waits for a lock, a queue or the GIL.
class AwaitedWork {
 public:
  AwaitedWork(const Timeline& timeline, TrackId thread);

  /// `sample` with the activity and stack of the user's code that it was waiting for, if any ran.
  [[nodiscard]] Sample behind(Sample sample) const;

 private:
  /// For a thread that has handed a graph to the framework's own threads.
  [[nodiscard]] Sample behind_pool(Sample sample) const;

  std::vector<Sample> pool_moments_;
  std::vector<Sample> pool_loading_;  // a graph waits for its next batch
  std::vector<Sample> pipelines_python_;
  std::vector<Sample> of_threads_;  // both by time
  std::vector<Sample> of_workers_;
};

}  // namespace gapscope
