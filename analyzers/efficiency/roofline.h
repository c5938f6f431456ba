// What the hardware that one rank computes on can do at best.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analyzers/operations/operations.h"
#include "frameworks/devices/gpu_peaks.h"
#include "trace/model/hardware.h"

namespace gapscope::analyzers {

/// Each rate is 0 where it is not known.
class Roofline {
 public:
  Roofline(const Rank& rank, const Operations& operations);

  [[nodiscard]] double flops_per_ns(std::string_view dtype,
                                    frameworks::Arithmetic arithmetic = {}) const;
  /// For a kernel that moves so many, which on a CPU may fit a cache.
  [[nodiscard]] double bytes_per_ns(double bytes) const;
  [[nodiscard]] double moving_ns(double bytes) const;
  [[nodiscard]] double computing_ns(double flops, std::string_view dtype,
                                    frameworks::Arithmetic arithmetic = {}) const;
  /// Where the figures come from, or why there are none.
  [[nodiscard]] const std::string& source() const { return source_; }

  bool is_of_gpu = false;
  /// The rates are of all these cores together, but of each of these GPUs.
  double units = 1;
  /// At most one of these.
  std::optional<CpuRates> cpu;
  std::optional<frameworks::GpuPeaks> gpu;

 private:
  std::string source_;
};

}  // namespace gapscope::analyzers
