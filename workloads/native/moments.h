// The moments of a chain's positions, as programs/gaussian.py reports them.
#pragma once

#include <Eigen/Core>
#include <map>
#include <string>
#include <vector>

namespace gapscope::workloads::floors {

/// Each is the average over all coordinates, or over all pairs of them.
inline std::map<std::string, double> moments_of(const std::vector<float>& positions,
                                                Eigen::Index dimensions) {
  const Eigen::ArrayXXd samples =
      Eigen::ArrayXXf::Map(positions.data(), dimensions, std::ssize(positions) / dimensions)
          .cast<double>();
  const Eigen::ArrayXd means = samples.rowwise().mean();
  const Eigen::ArrayXXd centred = samples.colwise() - means;
  const Eigen::ArrayXd variances = centred.square().rowwise().mean();
  std::map<std::string, double> moments{{"mean", means.mean()}, {"variance", variances.mean()}};
  if (dimensions > 1) {
    // The variance of a sum of standardized coordinates is the sum of their correlation matrix.
    const Eigen::ArrayXd deviations = variances.sqrt();
    const double total = (centred.colwise() / deviations).colwise().sum().square().mean();
    const auto size = static_cast<double>(dimensions);
    moments["correlation"] = (total - size) / (size * (size - 1));
  }
  return moments;
}

}  // namespace gapscope::workloads::floors
