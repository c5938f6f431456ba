#include "trace/model/shapes.h"

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "base/strings.h"

namespace gapscope::inline trace {
namespace {

/// No tensor is larger, and sums of such sizes still fit an integer.
constexpr double kMostElements = 1e12;

nlohmann::json shallow_json(const Trace& trace, StringId text) {
  const auto is_shallow = [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    return depth <= 3;
  };
  return is_set(text) ? parse_json(trace.strings[text], is_shallow) : nlohmann::json();
}

void add_tensor(const nlohmann::json& sizes, TensorShape& shape) {
  TensorShape tensor;
  for (const nlohmann::json& size : sizes) {
    tensor.sizes.push_back(
        size.is_number() ? static_cast<int64_t>(std::clamp(size.get<double>(), 0.0, kMostElements))
                         : 0);
  }
  if (shape.elements == 0 || tensor.volume() > shape.volume()) shape.sizes = tensor.sizes;
  shape.elements += tensor.volume();
}

std::vector<TensorShape> shapes_in(const Trace& trace, StringId shapes_text, StringId dtypes_text) {
  const nlohmann::json shapes = shallow_json(trace, shapes_text);
  const nlohmann::json dtypes = shallow_json(trace, dtypes_text);
  std::vector<TensorShape> all;
  if (!shapes.is_array()) return all;
  for (const nlohmann::json& sizes : shapes) {
    const size_t at = all.size();
    TensorShape& shape = all.emplace_back();
    if (dtypes.is_array() && at < dtypes.size() && dtypes[at].is_string())
      shape.dtype = dtypes[at].get<std::string>();
    if (!sizes.is_array() || (sizes.empty() && shape.dtype.empty())) continue;
    shape.is_list = !sizes.empty() && sizes.front().is_array();
    if (!shape.is_list) {
      add_tensor(sizes, shape);
      continue;
    }
    for (const nlohmann::json& item : sizes) add_tensor(item, shape);
  }
  return all;
}

}  // namespace

double TensorShape::bytes() const { return elements * bytes_of_element(dtype); }

double TensorShape::volume() const {
  double product = 1;
  for (const int64_t each : sizes)
    product = std::min(product * static_cast<double>(each), kMostElements);
  return product;
}

int64_t TensorShape::size(int axis) const {
  const auto at = static_cast<size_t>(axis < 0 ? std::ssize(sizes) + axis : axis);
  return at < sizes.size() ? sizes[at] : 1;
}

double bytes_of_element(std::string_view dtype) {
  if (contains(dtype, "128")) return 16;
  if (contains(dtype, "64")) return 8;
  if (dtype.empty() || contains(dtype, "32")) return 4;
  return contains(dtype, "16") ? 2 : 1;
}

std::vector<TensorShape> input_shapes_of(const Trace& trace, DetailId detail) {
  return shapes_in(trace, trace.details[detail].shapes, trace.details[detail].dtypes);
}

std::vector<TensorShape> output_shapes_of(const Trace& trace, DetailId detail) {
  return shapes_in(trace, trace.details[detail].output_shapes, trace.details[detail].output_dtypes);
}

}  // namespace gapscope::inline trace
