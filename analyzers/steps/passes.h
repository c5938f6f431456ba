// The outermost calls of modules and of compiled functions, which our recordings have throughout.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// In order.
std::vector<EventIndex> passes_of(const Timeline& timeline, TrackId thread);

struct SortedPasses {
  /// Also those in evaluation mode that a backward pass follows, as a pretrained model is loaded
  /// so.
  std::vector<EventIndex> training;
  /// With the calls of compiled code that has no backward pass.
  std::vector<EventIndex> inference;
};

SortedPasses sort_passes(const Timeline& timeline, TrackId thread);

/// Whether some came too fast to be recorded, so that they cannot be counted.
bool omits_passes(const Timeline& timeline, ProcessId process);

std::vector<Interval> intervals_of(const Timeline& timeline, std::span<const EventIndex> events);

}  // namespace gapscope::analyzers
