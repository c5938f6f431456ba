#include "analyzers/results/memory.h"

#include <algorithm>

namespace gapscope::analyzers {

std::vector<const DeviceMemory*> MemoryReport::fullest() const {
  std::vector<const DeviceMemory*> found;
  for (const DeviceMemory& each : devices) {
    const auto same = std::ranges::find(found, each.device, &DeviceMemory::device);
    if (same == found.end()) {
      found.push_back(&each);
    } else if (each.peak_bytes > (*same)->peak_bytes) {
      *same = &each;
    }
  }
  std::ranges::sort(found, {}, [](const DeviceMemory* each) {
    return std::pair(each->device == kCpuDevice, std::string_view(each->device));
  });
  return found;
}

const OutOfMemory* MemoryReport::first_failure() const {
  const auto order = [](const OutOfMemory& each) {
    return std::pair(!each.is_certain, each.time_ns);
  };
  return failures.empty() ? nullptr : &*std::ranges::min_element(failures, {}, order);
}

}  // namespace gapscope::analyzers
