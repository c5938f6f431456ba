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
  void add_pooled(const Sample& sample);
  /// The sample among `pooled` that tells of the time at which the thread was seen to wait.
  [[nodiscard]] const Sample* pooled_at(std::span<const Sample> pooled, int64_t time_ns) const;
  /// For a thread that has handed a graph to the framework's own threads.
  [[nodiscard]] Sample behind_pool(Sample sample) const;

  std::span<const Sample> own_;
  std::vector<Sample> pool_moments_;
  std::vector<Sample> pool_loading_;  // a graph waits for its next batch
  std::vector<Sample> callbacks_;     // Python in the pool that loads data or is blocked
  std::vector<Sample> of_threads_;    // both by time
  std::vector<Sample> of_workers_;
};

}  // namespace gapscope
