// The random draws of programs/draws.py, so that the floors start from the same numbers.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace gapscope::workloads::floors {

/// SplitMix64.
class Draws {
 public:
  explicit Draws(uint64_t seed) : state_(seed) {}

  float uniform(double low = 0, double high = 1) {
    return static_cast<float>(low + ((high - low) * fraction()));
  }

  /// By Box and Muller's method.
  float normal() {
    const double radius = std::sqrt(-2 * std::log(1 - fraction()));
    return static_cast<float>(radius * std::cos(2 * std::numbers::pi * fraction()));
  }

 private:
  double fraction() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
  }

  uint64_t state_;
};

}  // namespace gapscope::workloads::floors
