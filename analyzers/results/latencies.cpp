#include "analyzers/results/latencies.h"

#include <cmath>

namespace gapscope::analyzers {

int64_t to_three_digits(int64_t ns) {
  int64_t unit = 1;
  while (ns / unit >= 1000) unit *= 10;
  return (ns + unit / 2) / unit * unit;
}

void Histogram::add(int64_t ns) { ++counts[to_three_digits(ns)]; }

int64_t Histogram::count() const {
  int64_t all = 0;
  for (const auto& [ns, count] : counts) all += count;
  return all;
}

int64_t Histogram::quantile_ns(double share) const {
  double left = std::ceil(share * static_cast<double>(count()));
  for (const auto& [ns, count] : counts) {
    left -= static_cast<double>(count);
    if (left <= 0) return ns;
  }
  return 0;
}

}  // namespace gapscope::analyzers
