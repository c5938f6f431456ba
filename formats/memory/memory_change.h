#pragma once

#include <cstdint>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// Where a thread was when it allocated or freed a block.
struct MemorySite {
  FrameId line{};
  StringId module{};
  /// Of a block that is allocated here.
  MemoryUse use{};
  bool in_backward = false;
  /// Of the optimizer's step around it, if `use` is its state.
  int64_t step_end_ns = 0;
};

/// One call of an allocator.
struct MemoryChange {
  int64_t time_ns = 0;
  /// Below 0 for a free.
  int64_t bytes = 0;
  /// 0 if it is not known.
  int64_t address = 0;
  /// The allocator's totals after it.
  int64_t allocated_bytes = 0;
  int64_t reserved_bytes = 0;
  /// Unset for one that has no other events.
  TrackId thread{};
  /// Then `bytes` were asked for, and nothing changed.
  bool is_refused = false;
  MemorySite site;

  [[nodiscard]] bool allocates() const { return bytes > 0 && !is_refused; }
};

}  // namespace gapscope::formats
