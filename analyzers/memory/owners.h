// Sums over the owners of a log, at its peak or at its end.
#pragma once

#include <functional>

#include "analyzers/results/memory.h"

namespace gapscope::analyzers {

using OwnedBytes = int64_t MemoryOwner::*;

/// What a backward pass frees was saved for it, wherever it was allocated.
MemoryUse use_of(const MemoryOwner& owner);

/// Largest first. What `total_bytes` has beyond the owners' sum has no line.
std::vector<MemoryShare> shares_by_line(const MemoryLog& log, OwnedBytes bytes,
                                        int64_t total_bytes);

std::map<MemoryUse, int64_t> uses_at_peak(const MemoryLog& log);

/// Of the owners that `counts`: their sum, at the line that has most of it.
MemoryShare sum_of(const MemoryLog& log, OwnedBytes bytes,
                   const std::function<bool(const MemoryOwner&)>& counts);

}  // namespace gapscope::analyzers
