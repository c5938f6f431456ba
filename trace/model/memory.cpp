#include "trace/model/memory.h"

#include <algorithm>

namespace gapscope::inline trace {
namespace {

void extend(MemoryReading& reading, const MemoryReading& later) {
  reading.end_ns = std::max(reading.end_ns, later.end_ns);
  reading.least_bytes = std::min(reading.least_bytes, later.least_bytes);
  reading.most_bytes = std::max(reading.most_bytes, later.most_bytes);
  reading.reserved_bytes = std::max(reading.reserved_bytes, later.reserved_bytes);
  reading.workers_bytes = std::max(reading.workers_bytes, later.workers_bytes);
  reading.parts += later.parts;
  for (size_t line = 0; line < reading.floors.size(); ++line)
    reading.floors[line] = std::min(reading.floors[line], later.floor_of(line));
}

}  // namespace

size_t MemoryLog::find_or_add(const MemoryLine& line) {
  if (line.file.empty()) return 0;
  const auto found = std::ranges::find_if(lines, [&](const MemoryLine& known) {
    return known.line == line.line && known.file == line.file;
  });
  if (found != lines.end()) return static_cast<size_t>(found - lines.begin());
  if (lines.size() >= kMostMemoryLines) return 0;
  lines.push_back(line);
  return lines.size() - 1;
}

void MemoryLog::add(MemoryReading reading) {
  if (!readings.empty() && readings.back().parts < readings.front().parts)
    return extend(readings.back(), reading);
  if (readings.size() >= kMostMemoryReadings) {
    std::vector<MemoryReading> halved;
    for (size_t i = 0; i < readings.size(); ++i) {
      if (i % 2 == 0) {
        halved.push_back(std::move(readings[i]));
      } else {
        extend(halved.back(), readings[i]);
      }
    }
    readings = std::move(halved);
  }
  readings.push_back(std::move(reading));
}

}  // namespace gapscope::inline trace
