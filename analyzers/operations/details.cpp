#include "analyzers/operations/details.h"

#include "base/json.h"
#include "base/strings.h"

namespace gapscope::analyzers {
namespace {

using nlohmann::json;

/// No tensor is larger, and sums of such sizes still fit an integer.
constexpr double kMostElements = 1e12;

json parsed(const Trace& trace, StringId text) {
  return is_set(text) ? parse_json(trace.strings[text]) : json();
}

double bytes_of_element(std::string_view dtype) {
  if (contains(dtype, "128")) return 16;
  if (contains(dtype, "64")) return 8;
  if (contains(dtype, "32")) return 4;
  return contains(dtype, "16") ? 2 : 1;
}

double elements_of_tensor(const json& sizes) {
  double elements = 1;
  for (const json& size : sizes) {
    elements = size.is_number() ? std::clamp(elements * size.get<double>(), 0.0, kMostElements) : 0;
  }
  return elements;
}

std::vector<TensorSize> sizes_of(const json& shapes, const json& dtypes) {
  std::vector<TensorSize> sizes;
  if (!shapes.is_array()) return sizes;
  for (const json& shape : shapes) {
    const size_t at = sizes.size();
    const bool has_type = dtypes.is_array() && at < dtypes.size() && dtypes[at].is_string();
    const std::string dtype = has_type ? dtypes[at].get<std::string>() : "";
    double elements = 0;
    if (shape.is_array() && !shape.empty() && shape.front().is_array()) {
      for (const json& item : shape) elements += elements_of_tensor(item);
    } else if (shape.is_array() && !(shape.empty() && dtype.empty())) {
      elements = elements_of_tensor(shape);
    }
    sizes.push_back(
        {elements, elements * (dtype.empty() ? 4 : bytes_of_element(dtype)), dtype == "float64"});
  }
  return sizes;
}

TensorSize largest_of(const std::vector<TensorSize>& sizes) {
  return sizes.empty() ? TensorSize{} : std::ranges::max(sizes, {}, &TensorSize::bytes);
}

}  // namespace

TensorSize Signature::largest() const {
  return largest_of({largest_of(inputs), largest_of(outputs)});
}

TensorSize Signature::output() const { return largest_of(outputs); }

Signature signature_of(const Trace& trace, DetailId detail) {
  const Detail& texts = trace.details[detail];
  Signature signature{
      sizes_of(parsed(trace, texts.shapes), parsed(trace, texts.dtypes)),
      sizes_of(parsed(trace, texts.output_shapes), parsed(trace, texts.output_dtypes))};
  if (signature.outputs.empty() && !signature.inputs.empty()) {
    signature.outputs = {largest_of(signature.inputs)};
  }
  return signature;
}

}  // namespace gapscope::analyzers
