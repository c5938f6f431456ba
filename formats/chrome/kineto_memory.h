#pragma once

#include <map>
#include <utility>
#include <vector>

#include "formats/chrome/chrome_lanes.h"
#include "formats/json/json_record.h"
#include "formats/memory/memory_change.h"

namespace gapscope::formats {

/// Turns the instant events that `profile_memory=True` adds into a log for each process and device.
class KinetoMemory {
 public:
  KinetoMemory(TraceBuilder& builder, ChromeLanes& lanes) : builder_(builder), lanes_(lanes) {}

  /// Takes any instant event.
  void add(const JsonRecord& record);
  /// Call once the events have their tracks and stacks.
  void finish();

 private:
  void drop_zero_timestamps();

  TraceBuilder& builder_;
  ChromeLanes& lanes_;
  /// By pid and GPU, which is kUnknown for the CPU. Until `finish`, threads are of `threads_`.
  std::map<std::pair<int64_t, int64_t>, std::vector<MemoryChange>> changes_;
  /// Apart from `lanes_`, since a thread that only allocates is no track.
  InternTable<TrackId, ChromeLanes::Lane> threads_;
};

}  // namespace gapscope::formats
