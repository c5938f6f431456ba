#pragma once

#include <cstdint>
#include <string>

namespace gapscope::experiment {

/// What decides whether two timings can be compared. What cannot be found out is empty or 0.
struct Machine {
  std::string host;
  std::string cpu;
  int64_t cpus = 0;  // that this process may run on
  int64_t memory_bytes = 0;
  std::string gpus;  // their models, from NVIDIA's driver
  std::string system;
  std::string kernel;

  /// "AMD EPYC 9R14, 2 CPUs, 8.1 GB, Debian GNU/Linux 12 (bookworm)"
  [[nodiscard]] std::string summary() const;
};

Machine this_machine();

}  // namespace gapscope::experiment
