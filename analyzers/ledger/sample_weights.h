#pragma once

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// How much of a thread's time one sample stands for. Running and blocked samples are taken by
/// different means and at different rates, so the thread's clocks decide between them.
struct SampleWeights {
  double running_ns = 0;
  double blocked_ns = 0;
  /// With each blocked sample, time that was spent running although no sample fell into it.
  double unseen_ns = 0;

  [[nodiscard]] bool usable() const { return running_ns > 0 || blocked_ns > 0; }
};

/// Not usable if the sampler missed most of the time that the thread ran.
SampleWeights sample_weights(const Timeline& timeline, TrackId thread, Interval range);

/// By the rates at which samples are taken, for threads that live too briefly to have their clocks
/// read, or are not sampled while they are idle.
SampleWeights nominal_weights(const Timeline& timeline, ProcessId process);

}  // namespace gapscope::analyzers
