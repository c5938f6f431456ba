#include "recorder/memory/logs.h"

#include <algorithm>

namespace gapscope::recorder {

MemoryLog& memory_log(Trace& trace, ProcessId process, std::string_view framework,
                      std::string_view device) {
  const auto found = std::ranges::find_if(trace.memory, [&](const MemoryLog& log) {
    return log.process == process && log.framework == framework && log.device == device;
  });
  if (found != trace.memory.end()) return *found;
  return trace.memory.emplace_back(MemoryLog{process, std::string(device), std::string(framework)});
}

size_t memory_line(const Trace& trace, FrameId frame, MemoryLog& log) {
  const Frame& place = trace.frames[frame];
  const auto text = [&](StringId id) { return std::string(trace.strings[id]); };
  return log.find_or_add({text(place.file), place.line, text(place.function), text(place.source)});
}

void drop_minor_logs(Trace& trace) {
  constexpr size_t kMostEnded = 32;
  std::map<ProcessId, int64_t> peaks;
  for (const MemoryLog& log : trace.memory) {
    if (trace.processes[log.process].end == ProcessEnd::running) continue;
    int64_t& peak = peaks[log.process];
    peak = std::max(peak, log.peak_bytes + (log.failure ? kMemoryLimitBytes : 0));
  }
  ProcessId least{};
  if (peaks.size() > kMostEnded)
    least = std::ranges::min_element(peaks, {}, [](const auto& row) { return row.second; })->first;
  std::erase_if(trace.memory, [&](const MemoryLog& log) {
    const Process& process = trace.processes[log.process];
    const bool is_workers = process.role == ProcessRole::worker && peaks.contains(log.process) &&
                            peaks[log.process] < kMemoryLimitBytes;
    return log.process == least || is_workers;
  });
}

}  // namespace gapscope::recorder
