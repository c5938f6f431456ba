// How a trace says that a process's GPU was recorded only for a part of the run. It is in the
// metadata, so that every segment of the trace knows.
#pragma once

#include <optional>
#include <sstream>

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// Each time is kTimeLimitNs until it has come.
struct DeviceWindow {
  int64_t start_ns = kTimeLimitNs;
  int64_t end_ns = kTimeLimitNs;
  /// From then on the recording no longer slowed the program.
  int64_t detached_ns = kTimeLimitNs;
};

inline std::string device_window_key(ProcessId process) {
  return "gpu_window " + std::to_string(index_of(process));
}

inline void store_device_window(Trace& trace, ProcessId process, const DeviceWindow& window) {
  trace.metadata[device_window_key(process)] = std::to_string(window.start_ns) + " " +
                                               std::to_string(window.end_ns) + " " +
                                               std::to_string(window.detached_ns);
}

/// Nothing if the process had none, or the entry is damaged.
inline std::optional<DeviceWindow> device_window_of(const Trace& trace, ProcessId process) {
  const auto entry = trace.metadata.find(device_window_key(process));
  if (entry == trace.metadata.end()) return {};
  DeviceWindow window;
  std::istringstream numbers(entry->second);
  const bool is_whole = numbers >> window.start_ns >> window.end_ns >> window.detached_ns &&
                        0 <= window.start_ns && window.start_ns <= window.end_ns &&
                        window.end_ns <= window.detached_ns && window.detached_ns <= kTimeLimitNs;
  return is_whole ? std::optional(window) : std::nullopt;
}

}  // namespace gapscope::inline trace
