// A log's readings without their gaps, for whatever draws them.
//
// The level stays where nothing is allocated or freed, but a reading does not say at which level it
// ended. That lies within its own range and within the next one's, so a gap gets what they share.
#pragma once

#include <span>
#include <vector>

#include "base/interval.h"
#include "trace/model/memory.h"

namespace gapscope::inline trace {

struct MemoryStretch {
  /// It may be a single moment.
  Interval at;
  int64_t least_bytes = 0;
  int64_t most_bytes = 0;
  /// With a device's cache, or with the workers of a process; 0 if there are none.
  int64_t outer_bytes = 0;
};

/// Each of the result ends where the next begins. The last level goes on until `end_ns`, if the
/// last reading is narrow enough to tell it.
std::vector<MemoryStretch> without_gaps(std::span<const MemoryStretch> readings, int64_t end_ns);
std::vector<MemoryStretch> without_gaps(const MemoryLog& log, int64_t end_ns);

}  // namespace gapscope::inline trace
