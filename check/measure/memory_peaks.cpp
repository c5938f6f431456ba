#include "check/measure/memory_peaks.h"

#include "trace/model/left_out.h"

namespace gapscope::check {

MemoryPeaks memory_peaks_of(const Trace& trace, const analyzers::MemoryReport& memory) {
  MemoryPeaks found{.is_partial = has_pauses(trace), .ran_out = !memory.failures.empty()};
  for (const analyzers::DeviceMemory& device : memory.devices)
    found.ran_out = found.ran_out || device.survived_failures > 0;
  for (const analyzers::DeviceMemory* device : memory.fullest()) {
    for (const ProcessId id : trace.processes.ids()) {
      const Process& process = trace.processes[id];
      if (process.pid == device->pid && process.end == ProcessEnd::killed) found.is_partial = true;
    }
    Peak peak{device->device, device->peak_bytes, device->peak_is_exact, device->at_peak};
    // Which GPU a program is given does not count.
    const auto rival = std::ranges::find(found.peaks, peak.is_on_gpu(), &Peak::is_on_gpu);
    if (rival == found.peaks.end()) {
      found.peaks.push_back(std::move(peak));
    } else if (peak.bytes > rival->bytes) {
      *rival = std::move(peak);
    }
  }
  return found;
}

}  // namespace gapscope::check
