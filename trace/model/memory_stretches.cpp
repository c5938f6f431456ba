#include "trace/model/memory_stretches.h"

#include <algorithm>

namespace gapscope::inline trace {

std::vector<MemoryStretch> without_gaps(std::span<const MemoryStretch> readings, int64_t end_ns) {
  std::vector<MemoryStretch> stretches;
  const auto fill_until = [&](int64_t until_ns, const MemoryStretch& next) {
    const MemoryStretch last = stretches.back();
    if (until_ns <= last.at.end_ns) return;
    stretches.push_back({{last.at.end_ns, until_ns},
                         std::clamp(next.least_bytes, last.least_bytes, last.most_bytes),
                         std::clamp(next.most_bytes, last.least_bytes, last.most_bytes),
                         std::min(last.outer_bytes, next.outer_bytes)});
  };
  for (MemoryStretch next : readings) {
    next.least_bytes = std::min(next.least_bytes, next.most_bytes);
    if (!stretches.empty()) {
      fill_until(next.at.start_ns, next);
      next.at.start_ns = stretches.back().at.end_ns;
    }
    next.at.end_ns = std::max(next.at.start_ns, next.at.end_ns);
    stretches.push_back(next);
  }
  if (stretches.empty()) return stretches;
  // One in which all was freed at the exit says nothing of the time after it.
  const MemoryStretch last = stretches.back();
  if (last.most_bytes - last.least_bytes <= last.most_bytes / 10) fill_until(end_ns, last);
  return stretches;
}

std::vector<MemoryStretch> without_gaps(const MemoryLog& log, int64_t end_ns) {
  std::vector<MemoryStretch> readings;
  for (const MemoryReading& reading : log.readings) {
    const int64_t with_workers =
        reading.workers_bytes > 0 ? reading.most_bytes + reading.workers_bytes : 0;
    readings.push_back({{reading.start_ns, reading.end_ns},
                        reading.least_bytes,
                        reading.most_bytes,
                        log.device == kWholeProcess ? with_workers : reading.reserved_bytes});
  }
  return without_gaps(readings, end_ns);
}

}  // namespace gapscope::inline trace
