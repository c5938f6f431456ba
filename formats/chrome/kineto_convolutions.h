// What a convolution's recorded arguments say beyond its input shapes. PyTorch's profiler records
// no outputs, so their shapes are worked out.
#pragma once

#include <optional>
#include <string>

#include "formats/json/json_record.h"

namespace gapscope::formats {

struct KinetoConvolution {
  std::optional<bool> is_channels_last;
  /// As JSON in a Detail, or empty where the record does not tell.
  std::string output_shapes;
  std::string output_dtypes;
};

KinetoConvolution describe_convolution(const JsonRecord& record);

}  // namespace gapscope::formats
