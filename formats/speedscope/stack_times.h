// Which stack each thread was in, and for how long.
#pragma once

#include <map>
#include <vector>

#include "trace/model/trace.h"

namespace gapscope::formats {

struct StackTime {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  StackId stack{};
  bool blocked = false;
};

/// Each thread's are in order of time.
using StackTimes = std::map<TrackId, std::vector<StackTime>>;

/// One for each sample, weighed by the samples' spacing. Empty if no sample has a stack.
StackTimes sampled_stack_times(const Trace& trace);

/// The stretches in which one event of this kind, with a stack, is the innermost. None overlap.
StackTimes traced_stack_times(const Trace& trace, EventKind kind);

}  // namespace gapscope::formats
