// The moments of a chain's positions, as programs/gaussian.py reports them.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

namespace gapscope::workloads::floors {

/// Each is the average over all coordinates, or over all pairs of them.
struct Moments {
  double mean = 0;
  double variance = 0;
  std::optional<double> correlation;
};

/// `positions` lie one after the other.
inline Moments moments_of(const std::vector<float>& positions, size_t dimensions) {
  const auto size = static_cast<double>(dimensions);
  const double count = static_cast<double>(positions.size()) / size;
  std::vector<double> means(dimensions);
  std::vector<double> variances(dimensions);
  const auto centred = [&](size_t i) { return positions[i] - means[i % dimensions]; };
  for (size_t i = 0; i < positions.size(); ++i) means[i % dimensions] += positions[i] / count;
  for (size_t i = 0; i < positions.size(); ++i)
    variances[i % dimensions] += centred(i) * centred(i) / count;
  Moments moments;
  for (const double mean : means) moments.mean += mean / size;
  for (const double variance : variances) moments.variance += variance / size;
  if (dimensions == 1) return moments;
  // The variance of a sum of standardized coordinates is the sum of their correlation matrix.
  double total = 0;
  for (size_t first = 0; first < positions.size(); first += dimensions) {
    double sum = 0;
    for (size_t i = 0; i < dimensions; ++i) sum += centred(first + i) / std::sqrt(variances[i]);
    total += sum * sum / count;
  }
  moments.correlation = (total - size) / (size * (size - 1));
  return moments;
}

}  // namespace gapscope::workloads::floors
