// What the Python package may ask of the collector, which it finds with dlsym and never links.
// python/gapscope/_collector.py repeats these members, in this order.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gapscope::inline trace {

/// The name of the collector's one exported `CollectorApi`.
constexpr const char* kCollectorApiSymbol = "gapscope_collector_api";

/// Every function needs the GIL.
struct CollectorApi {
  /// Whether marks would be recorded.
  bool (*wants_marks)();
  void (*begin_range)(const char* name, size_t name_bytes, uint64_t token);
  void (*end_range)(uint64_t token);
  void (*mark_step)();
  /// Returns null, or why recording could not start; the text lasts until the next call.
  const char* (*start)(const char* output, bool full);
  void (*stop)();
  /// For a `with` block, which ends only the pause that it began.
  void (*set_paused)(bool paused, bool is_block);
};

}  // namespace gapscope::inline trace
