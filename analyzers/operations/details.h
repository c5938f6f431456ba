// Reads the shapes and types of a Detail. What is missing or malformed reads as unknown.
#pragma once

#include <string>
#include <vector>

#include "trace/model/trace.h"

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

  [[nodiscard]] bool known() const { return !outputs.empty(); }
  [[nodiscard]] TensorSize largest() const;
  [[nodiscard]] TensorSize output() const;
};

Signature signature_of(const Trace& trace, DetailId detail);

}  // namespace gapscope::analyzers
