// The FLOPs of a dot or a convolution, XLA's own or a library's. A multiply-add is two.
#pragma once

#include "recorder/xla/hlo_module.h"

namespace gapscope::recorder {

class ProductCounter {
 public:
  /// 0 for any other instruction.
  double flops_of(const HloInstruction& instruction);

 private:
  double convolution_flops(const HloInstruction& instruction, const HloArray& input,
                           const HloArray& output);
  double reads_along_axis(std::string_view window, int64_t inputs, int64_t outputs);

  /// Beyond so much work on one module, convolutions are counted as if they had no padding.
  int64_t steps_left_ = int64_t{1} << 22U;
};

/// Of the window of a reduce-window or a select-and-scatter.
double window_elements(const HloInstruction& instruction);

}  // namespace gapscope::recorder
