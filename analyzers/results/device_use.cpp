#include "analyzers/results/device_use.h"

namespace gapscope::analyzers {

Totals& Totals::operator+=(const Totals& other) {
  kernels += other.kernels;
  memsets += other.memsets;
  for (const auto& [direction, events] : other.copies) copies[direction] += events;
  for (const auto& [number, device] : other.devices) {
    // Each host numbers its devices from 0, so a number that is taken moves to the next free one.
    int64_t free_number = number;
    while (devices.contains(free_number)) ++free_number;
    devices[free_number] = device;
  }
  return *this;
}

}  // namespace gapscope::analyzers
