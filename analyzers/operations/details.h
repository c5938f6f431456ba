// The sizes of an operator's arguments and results.
#pragma once

#include <string>
#include <vector>

#include "trace/model/shapes.h"

namespace gapscope::analyzers {

/// One argument or result; a list counts as the sum of its tensors. All 0 for what is no tensor.
struct TensorSize {
  double elements = 0;
  double bytes = 0;
  bool is_float64 = false;
};

struct Signature {
  std::vector<TensorSize> inputs;
  /// Where the source has no outputs, one like the largest input.
  std::vector<TensorSize> outputs;
  /// As recorded.
  std::vector<TensorShape> input_shapes;
  std::vector<TensorShape> output_shapes;

  [[nodiscard]] bool known() const { return !outputs.empty(); }
  [[nodiscard]] TensorSize largest() const;
  [[nodiscard]] TensorSize output() const;
  /// No tensor if it has none there.
  [[nodiscard]] const TensorShape& input(size_t argument) const;
};

Signature signature_of(const Trace& trace, DetailId detail);

}  // namespace gapscope::analyzers
