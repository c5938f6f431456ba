// What the collector publishes of memory. Each record is whole in itself, so that one which is lost
// costs only its own moment. All come from one stream, and so in order.
#pragma once

#include "trace/model/memory_use.h"
#include "trace/spool/format.h"

namespace gapscope::inline trace::spool {

/// The framework and the device, each ended by a zero unless it fills its array.
struct MemoryPoolName {
  std::array<char, 16> framework;
  std::array<char, 16> device;
  bool operator==(const MemoryPoolName&) const = default;
};

/// What one place in the code owns, for one module and use.
struct MemorySiteState {
  CodePosition position;
  int64_t bytes;
  int64_t least_bytes;
  int64_t peak_bytes;
  MemoryUse use;
  uint16_t module;  // as a MemoryModuleRecord has numbered it; 0 for none
  uint16_t freed_in_backward;
};

constexpr size_t kMostSitesInRecord = 1200;

/// Followed by the state of each site that owns something now, or did at the peak.
struct MemoryRecord {
  static constexpr RecordType kType = RecordType::memory;
  RecordHeader header;
  int64_t time_ns;
  /// Of the reading that this record ends; 0 if it only tells of a new peak or of a failure.
  int64_t since_ns;
  MemoryPoolName pool;
  int64_t bytes;
  int64_t least_bytes;
  int64_t most_bytes;
  int64_t reserved_bytes;
  int64_t most_reserved_bytes;
  int64_t limit_bytes;
  int64_t peak_ns;
  int64_t peak_bytes;
  int64_t peak_reserved_bytes;
  int64_t most_activation_bytes;
  int64_t largest_activation_bytes;
  int64_t allocations_since_failure;
  /// Of a request that has just been refused: 0 if its size is not known, and -1 if there is none.
  int64_t refused_bytes;
  CodePosition refused_at;
  int64_t is_exact;
};
static_assert(sizeof(MemoryRecord) + kMostSitesInRecord * sizeof(MemorySiteState) <=
              sizeof(Chunk::records));

/// The process ends by its last refusal, or else succeeds in spite of all.
struct MemoryEndingRecord {
  static constexpr RecordType kType = RecordType::memory_ending;
  RecordHeader header;
  int64_t is_fatal;
};

/// Followed by the padded name.
struct MemoryModuleRecord {
  static constexpr RecordType kType = RecordType::memory_module;
  RecordHeader header;
  uint32_t module;
  uint32_t name_bytes;
};

}  // namespace gapscope::inline trace::spool
