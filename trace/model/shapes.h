// Reads the shapes and types of a Detail. What is missing or malformed reads as no tensor.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// One argument or result.
struct TensorShape {
  /// Of a list, those of its largest tensor.
  std::vector<int64_t> sizes;
  std::string dtype;
  /// Of a list, those of all its tensors; 0 for what is no tensor.
  double elements = 0;
  bool is_list = false;

  [[nodiscard]] double bytes() const;
  /// Of `sizes` alone.
  [[nodiscard]] double volume() const;
  /// From the end if negative; 1 where there is no such axis.
  [[nodiscard]] int64_t size(int axis) const;
};

double bytes_of_element(std::string_view dtype);

std::vector<TensorShape> input_shapes_of(const Trace& trace, DetailId detail);
std::vector<TensorShape> output_shapes_of(const Trace& trace, DetailId detail);

}  // namespace gapscope::inline trace
