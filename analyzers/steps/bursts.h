// Calls of a model between the steps of training that are no part of a step.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "analyzers/steps/steps.h"
#include "analyzers/timeline/stack_signs.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// What is called, and from which line of the user's.
using PassKey = std::pair<LabelId, FrameId>;

struct Burst {
  /// From its first call to its last.
  Interval at;
  /// Both are none where only samples show it, as of code that is not compiled.
  PassKey call;
  EventIndex example = kNoEvent;
};

/// In order and disjoint, each within one of the `gaps` in the training.
std::vector<Burst> find_bursts(const Timeline& timeline, const Steps& steps,
                               std::span<const Interval> gaps, StackSigns& signs);

}  // namespace gapscope::analyzers
