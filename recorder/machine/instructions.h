// All that is particular to x86-64: what the CPU says of itself, and the loops that are timed.
// Those are in assembly, so that neither the optimiser nor a sanitizer changes what is measured.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gapscope::recorder {

struct CpuModel {
  std::string name;
  /// Family, model and stepping. Virtual machines give many models one name.
  uint32_t signature = 0;
  int vector_bits = 0;
  bool has_bfloat16_units = false;
};

const CpuModel& cpu_model();

/// Runs independent multiply-adds on the widest registers, and returns their FLOPs. `rounds` > 0.
double run_multiply_adds(int64_t rounds);

/// With ordinary vector loads and stores. `bytes` is a multiple of 128, and not 0.
void copy_plainly(const std::byte* from, std::byte* to, size_t bytes);

/// Sends the bytes from every cache to main memory, if the CPU has a quick way to.
void evict(const std::byte* begin, size_t bytes);

}  // namespace gapscope::recorder
