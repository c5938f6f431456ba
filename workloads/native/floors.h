// The floors: how fast a workload's step can be with no framework under it.
//
// mlp.cpp and hmc.cpp do the arithmetic of the Python programs on Eigen, from the same random
// numbers (draws.h), so that `bench` can check that the results agree. They are a library, built
// once for each level of x86-64, of which glibc's loader picks the best. main.cpp times one.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace gapscope::workloads::floors {

class Workload {
 public:
  virtual ~Workload() = default;
  virtual void step() = 0;
  /// The loss of the last step, or the position after it.
  virtual std::vector<float> result() const = 0;
};

[[gnu::visibility("default")]] std::unique_ptr<Workload> make_mlp(std::ptrdiff_t batch);

/// The chain has draws for `draws` steps, and then uses them again.
[[gnu::visibility("default")]] std::unique_ptr<Workload> make_hmc(std::ptrdiff_t dimensions,
                                                                  size_t draws);

/// Eigen's version, and the vector instructions of the build that the loader chose.
[[gnu::visibility("default")]] std::string eigen_version();

}  // namespace gapscope::workloads::floors
