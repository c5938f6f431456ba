#pragma once

#include <algorithm>
#include <array>

namespace gapscope::inline base {

/// A predicted quantity, and the range in which it should lie.
struct Estimate {
  double low = 0;
  double expected = 0;
  double high = 0;

  static constexpr Estimate exactly(double value) { return {value, value, value}; }

  Estimate& operator+=(const Estimate& other) {
    return *this = {low + other.low, expected + other.expected, high + other.high};
  }
  friend Estimate operator*(const Estimate& a, const Estimate& b) {
    return {a.low * b.low, a.expected * b.expected, a.high * b.high};
  }
  friend Estimate operator*(const Estimate& a, double factor) { return a * exactly(factor); }
};

constexpr std::array kEstimateLevels = {&Estimate::low, &Estimate::expected, &Estimate::high};

inline Estimate larger_of(const Estimate& a, const Estimate& b) {
  return {std::max(a.low, b.low), std::max(a.expected, b.expected), std::max(a.high, b.high)};
}

/// `part` as a share of `whole`, between 0 and 1.
inline Estimate share_of(Estimate part, double whole) {
  for (const auto level : kEstimateLevels) {
    part.*level = whole > 0 ? std::clamp(part.*level / whole, 0.0, 1.0) : 0;
  }
  return part;
}

}  // namespace gapscope::inline base
