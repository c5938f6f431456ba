// What a trace knows of the machine that it was recorded on, so that it can be read on any other.
// It is kept in the trace's metadata.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// As the recorder measured them. A rate of bytes counts both those read and those written.
struct CpuRates {
  std::string name;
  /// The physical ones that the program may use.
  int64_t cores = 1;
  /// Of one core, in float32; a multiply-add is two.
  double core_flops_per_s = 0;
  /// Then products in bfloat16 may be far faster than that.
  bool has_bfloat16_units = false;
  /// Of one core that copies within 128 KiB, within 4 MiB, and in main memory.
  double near_bytes_per_s = 0;
  double cached_bytes_per_s = 0;
  double memory_bytes_per_s = 0;
  /// Of all cores together, in main memory.
  double all_cores_bytes_per_s = 0;
  /// What memory that is new to a process costs beyond writing it: page faults, and unmapping it.
  double fresh_ns_per_byte = 0;
};

/// 0 for what the source does not tell.
struct GpuProperties {
  int64_t multiprocessors = 0;
  /// 90 for 9.0.
  int64_t compute_capability = 0;
  int64_t memory_bytes = 0;
};

/// Nothing unless all rates are there, and are positive and finite.
std::optional<CpuRates> cpu_rates_of(const Trace& trace);
void store_cpu_rates(const CpuRates& rates, Trace& trace);

/// 0 if the parts make no sense.
int64_t compute_capability(int64_t major, int64_t minor);

GpuProperties gpu_properties_of(const Trace& trace, int64_t device);
void store_gpu_properties(int64_t device, const GpuProperties& properties, Trace& trace);

}  // namespace gapscope::inline trace
