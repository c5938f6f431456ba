// How a trace says which of its time was paused, and from when on it holds only a summary.
#pragma once

#include <charconv>
#include <optional>

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// A pause that has ended is an event of this name and of the kind `call`, and holds for all
/// processes.
constexpr std::string_view kPauseName = "gapscope: paused";

// Keys of the metadata.
constexpr const char* kPausedSinceKey = "paused_since_ns";
constexpr const char* kPausesUntilKey = "last_pause_ended_ns";
constexpr const char* kMaxSizeKey = "max_size_bytes";
constexpr const char* kThinnedSinceKey = "thinned_since_ns";
constexpr const char* kThinnedSummaryKey = "thinned_summary";

/// A time or a size; nothing if the entry is missing or is no such number.
inline std::optional<int64_t> metadata_number(const Trace& trace, const char* key) {
  const auto entry = trace.metadata.find(key);
  if (entry == trace.metadata.end()) return {};
  int64_t number = -1;
  std::from_chars(entry->second.data(), entry->second.data() + entry->second.size(), number);
  return number >= 0 && number < kTimeLimitNs ? std::optional(number) : std::nullopt;
}

inline bool has_pauses(const Trace& trace) {
  return trace.metadata.contains(kPausedSinceKey) || trace.metadata.contains(kPausesUntilKey);
}

inline bool leaves_time_out(const Trace& trace) {
  return has_pauses(trace) || trace.metadata.contains(kThinnedSinceKey);
}

}  // namespace gapscope::inline trace
