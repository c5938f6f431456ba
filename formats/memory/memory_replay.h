// Sums up an allocator's calls as a MemoryLog.
//
// The totals are the allocator's own, so they include blocks that are older than the trace. Only
// the owners come from matching each free with the allocation at its address.
#pragma once

#include <span>

#include "formats/memory/memory_change.h"

namespace gapscope::formats {

/// All of a log but whose it is. `changes` are in order of time, have their sites,
/// and are not none. Warns in `trace` where they do not add up.
MemoryLog replay_memory(std::span<const MemoryChange> changes, Trace& trace);

}  // namespace gapscope::formats
