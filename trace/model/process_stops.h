// How a trace says when a process stood stopped, as after Ctrl-Z.
#pragma once

#include <sstream>

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// In the metadata, a line for each stop: the process's id in the trace, the start and the end.
constexpr const char* kStopsKey = "stops";

struct ProcessStop {
  ProcessId process;
  int64_t start_ns;
  int64_t end_ns;
};

inline void add_stop(Trace& trace, const ProcessStop& stop) {
  constexpr size_t kMostBytes = 100'000;
  std::string& lines = trace.metadata[kStopsKey];
  if (lines.size() > kMostBytes) {
    return trace.capture.warn(
        "the program was stopped too often to note each time, and the later stops count with the "
        "code that was held up");
  }
  lines += std::to_string(index_of(stop.process)) + " " + std::to_string(stop.start_ns) + " " +
           std::to_string(stop.end_ns) + "\n";
}

inline std::vector<ProcessStop> stops_in(const Trace& trace) {
  std::vector<ProcessStop> stops;
  const auto entry = trace.metadata.find(kStopsKey);
  if (entry == trace.metadata.end()) return stops;
  std::istringstream lines(entry->second);
  size_t process = 0;
  for (int64_t start_ns = 0, end_ns = 0; lines >> process >> start_ns >> end_ns;) {
    if (process < trace.processes.id_limit() && 0 <= start_ns && start_ns < end_ns &&
        end_ns < kTimeLimitNs) {
      stops.push_back({static_cast<ProcessId>(process), start_ns, end_ns});
    }
  }
  return stops;
}

}  // namespace gapscope::inline trace
