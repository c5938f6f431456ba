#pragma once

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// A stretch in which one of the pool's threads is blocked at one place.
struct PoolStall {
  Interval at;
  Sample sample;
};

/// What the framework's own threads did, as a thread that hands them graphs would see it.
class Pool {
 public:
  Pool(const Timeline& timeline, TrackId waiter);

  /// What ran closest to that time; null if nothing ever did.
  [[nodiscard]] const Sample* nearest_work(int64_t time_ns) const;
  [[nodiscard]] bool runs_at(int64_t time_ns) const;
  /// Whether a thread had work, and no CPU to do it on.
  [[nodiscard]] bool is_queued_at(int64_t time_ns) const;
  /// Whether a graph waits for its next batch.
  [[nodiscard]] bool awaits_batch_at(int64_t time_ns) const;
  /// A pipeline's Python that runs at that time, or null.
  [[nodiscard]] const Sample* generator_at(int64_t time_ns) const;
  /// The threads that are blocked inside Python.
  [[nodiscard]] std::vector<const PoolStall*> blocked_callbacks_at(int64_t time_ns) const;

 private:
  void add_thread(TrackId thread);
  [[nodiscard]] std::vector<PoolStall> stalls_of(TrackId thread) const;

  const Timeline* timeline_;
  std::span<const Sample> waiter_;
  std::vector<TrackId> threads_;
  std::vector<Sample> work_;
  std::vector<Sample> generators_;
  std::vector<Interval> batch_waits_;
  std::vector<std::vector<PoolStall>> blocked_callbacks_;  // by thread
};

}  // namespace gapscope::analyzers
