#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace gapscope::inline base {

constexpr int64_t kMicrosecondNs = 1'000;
constexpr int64_t kMillisecondNs = 1'000'000;
constexpr int64_t kSecondNs = 1'000'000'000;

/// The value below which `share` of the values lie; 0 for none.
inline int64_t quantile(std::vector<int64_t> values, double share) {
  if (values.empty()) return 0;
  const auto rank = std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, values.begin() + rank);
  return values[static_cast<size_t>(rank)];
}

inline int64_t median(const std::vector<int64_t>& values) {
  const double half_a_rank = 0.25 / static_cast<double>(std::max<size_t>(values.size(), 1));
  return std::midpoint(quantile(values, 0.5 - half_a_rank), quantile(values, 0.5 + half_a_rank));
}

inline double ratio(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

inline int64_t scaled(int64_t value, double factor) {
  return std::llround(static_cast<double>(value) * factor);
}

}  // namespace gapscope::inline base
