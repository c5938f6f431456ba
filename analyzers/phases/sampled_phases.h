#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "analyzers/device/rank.h"

namespace gapscope::analyzers {

/// The phases that samples suggest for the `free` time, which no event explains. That may lie in
/// pieces far shorter than the time between two samples. So the pieces are laid end to end, and
/// each sample stands for the free time around it: right in sum, though not at each moment.
/// `lacks_passes` is for training that has no call of a module to show its forward pass.
std::map<std::string_view, std::vector<Interval>> phases_of_samples(const Rank& rank,
                                                                    std::span<const Interval> free,
                                                                    int64_t loop_ns,
                                                                    bool lacks_passes);

}  // namespace gapscope::analyzers
