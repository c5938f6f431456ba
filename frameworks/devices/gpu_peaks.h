// What GPUs can do at best, and which of their units a kernel uses.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/model/hardware.h"

namespace gapscope::frameworks {

/// Dense, in FLOP/s; 0 where the device has no such unit.
struct GpuPeaks {
  double float64 = 0;
  /// Without tensor cores.
  double float32 = 0;
  double tf32 = 0;
  /// float16 and, if `has_bfloat16`, that too.
  double half = 0;
  /// float8 or int8.
  double quarter = 0;
  bool has_bfloat16 = false;
  double bytes_per_s = 0;
  /// "the vendor's figures for H100 SXM"
  std::string source;
};

/// Nothing if neither the name nor the properties tell.
std::optional<GpuPeaks> peaks_of_gpu(std::string_view name, const GpuProperties& properties);

enum class Arithmetic { unknown, plain_float32, plain_other, tf32, tensor_cores };

/// Of a matrix product, a convolution or attention.
Arithmetic arithmetic_of(std::string_view kernel);

/// Whether one operand has a single row or a few, so that memory bounds it.
bool multiplies_by_vector(std::string_view kernel);

/// Whether it only turns images from channels first to channels last, or back.
bool reorders_channels(std::string_view kernel);

/// Whether it is a library's slow variant for sizes that are no multiple of 8.
bool is_for_unaligned_sizes(std::string_view kernel);

}  // namespace gapscope::frameworks
