#pragma once

#include <vector>

#include "analyzers/timeline/stack_signs.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// When the thread saved its state, to about a sample. That is wherever samples find it
/// serializing, and the rest of the outermost function around that whose name speaks of saving.
std::vector<Interval> find_checkpoints(const Timeline& timeline, TrackId thread, StackSigns& signs);

}  // namespace gapscope::analyzers
