#pragma once

#include <cstdint>
#include <string>

namespace gapscope::frameworks {

/// The work of a matrix product, a convolution or attention. A multiply-add is two FLOPs.
struct ProductCost {
  double flops = 0;
  /// Each operand and result, once.
  double bytes = 0;
  std::string dtype;
  /// "[256,512] [512,1024]"
  std::string shapes;
  /// Of a matrix product alone: `batch` times, rows x inner by inner x columns.
  double batch = 0;
  double rows = 0;
  double inner = 0;
  double columns = 0;
};

}  // namespace gapscope::frameworks
