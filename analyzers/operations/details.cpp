#include "analyzers/operations/details.h"

#include <algorithm>

namespace gapscope::analyzers {
namespace {

std::vector<TensorSize> sizes_of(const std::vector<TensorShape>& shapes) {
  std::vector<TensorSize> sizes;
  sizes.reserve(shapes.size());
  for (const TensorShape& shape : shapes)
    sizes.push_back({shape.elements, shape.bytes(), shape.dtype == "float64"});
  return sizes;
}

TensorSize largest_of(const std::vector<TensorSize>& sizes) {
  return sizes.empty() ? TensorSize{} : std::ranges::max(sizes, {}, &TensorSize::bytes);
}

}  // namespace

TensorSize Signature::largest() const {
  return largest_of({largest_of(inputs), largest_of(outputs)});
}

const TensorShape& Signature::input(size_t argument) const {
  static const TensorShape none;
  return argument < input_shapes.size() ? input_shapes[argument] : none;
}

TensorSize Signature::output() const { return largest_of(outputs); }

Signature signature_of(const Trace& trace, DetailId detail) {
  Signature signature{.input_shapes = input_shapes_of(trace, detail),
                      .output_shapes = output_shapes_of(trace, detail)};
  signature.inputs = sizes_of(signature.input_shapes);
  signature.outputs = sizes_of(signature.output_shapes);
  if (signature.outputs.empty() && !signature.inputs.empty()) {
    signature.outputs = {largest_of(signature.inputs)};
  }
  return signature;
}

}  // namespace gapscope::analyzers
