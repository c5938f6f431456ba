#include "formats/chrome/kineto_convolutions.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "formats/events/torch_names.h"
#include "trace/spool/format.h"

namespace gapscope::formats {
namespace {

using Axes = std::vector<int64_t>;

/// The items of a list, without their quotes and spaces. Numbers, flags and names need no more.
std::vector<std::string_view> list_items(std::string_view list) {
  std::vector<std::string_view> items;
  if (!list.starts_with('[') || !list.ends_with(']') || list.size() <= 2) return items;
  int depth = 0;
  size_t start = 1;
  for (size_t at = 1; at < list.size(); ++at) {
    depth += list[at] == '[' ? 1 : list[at] == ']' ? -1 : 0;
    if (at + 1 < list.size() && (depth != 0 || list[at] != ',')) continue;
    std::string_view item = list.substr(start, at - start);
    item.remove_prefix(std::min(item.find_first_not_of("\" "), item.size()));
    items.push_back(item.substr(0, item.find('"')));
    start = at + 1;
  }
  return items;
}

/// Empty unless all are numbers from 0 to `most`.
Axes axes_in(std::string_view list, int64_t most = INT32_MAX) {
  Axes axes;
  for (const std::string_view item : list_items(list)) {
    const int64_t number = parse_integer(item).value_or(-1);
    if (number < 0 || number > most) return {};
    axes.push_back(number);
  }
  return axes;
}

/// Of (input, weight, bias, stride, padding, dilation, transposed, output_padding, groups).
Axes convolved_shape(const Axes& input, const Axes& weight,
                     std::span<const std::string_view> values) {
  const int64_t groups = parse_integer(values[8]).value_or(0);
  const bool is_transposed = values[6] == "True";
  if (input.size() < 3 || weight.size() != input.size() || groups < 1 || groups > INT32_MAX ||
      (!is_transposed && values[6] != "False"))
    return {};
  Axes output = {input[0], is_transposed ? weight[1] * groups : weight[0]};
  for (size_t axis = 2; axis < input.size(); ++axis) {
    const auto option = [&](size_t argument) {
      constexpr int64_t kMost = 1 << 20;  // so that no product overflows
      const Axes axes = axes_in(values[argument], kMost);
      return axes.size() == 1 ? axes[0] : axes.size() + 2 == input.size() ? axes[axis - 2] : -1;
    };
    const int64_t stride = option(3);
    const int64_t padding = option(4);
    const int64_t dilation = option(5);
    const int64_t extra = is_transposed ? option(7) : 0;
    if (stride < 1 || padding < 0 || dilation < 1 || extra < 0) return {};
    const int64_t lost = dilation * (weight[axis] - 1) - 2 * padding;
    if (!is_transposed && input[axis] <= lost) return {};
    output.push_back(is_transposed ? (input[axis] - 1) * stride + lost + extra + 1
                                   : (input[axis] - lost - 1) / stride + 1);
    if (output.back() < 1) return {};
  }
  return output;
}

std::optional<bool> is_channels_last(const JsonRecord& record,
                                     std::span<const std::string_view> shapes) {
  const std::vector<std::string_view> strides = list_items(record[Field::strides]);
  const size_t rank = axes_in(shapes[0]).size();
  if (rank < 4 || rank > 5 || strides.size() != shapes.size()) return {};
  // A backward operator takes the output's gradient first.
  const size_t input = contains(record[Field::name], "backward") ? 1 : 0;
  for (size_t i = input; i < std::min(input + 2, shapes.size()); ++i) {
    if (spool::has_channels_last(axes_in(shapes[i]), axes_in(strides[i], INT64_MAX))) return true;
  }
  return false;
}

}  // namespace

KinetoConvolution describe_convolution(const JsonRecord& record) {
  const std::vector<std::string_view> shapes = list_items(record[Field::shapes]);
  if (shapes.empty()) return {};
  KinetoConvolution found{is_channels_last(record, shapes)};
  const std::vector<std::string_view> values = list_items(record[Field::concrete_inputs]);
  const std::string all_dtypes = torch_dtypes(record[Field::dtypes]);
  const std::vector<std::string_view> dtypes = list_items(all_dtypes);
  if (values.size() != shapes.size() || dtypes.empty() || contains(all_dtypes, "\\")) return found;

  std::vector<Axes> outputs;
  const Axes first = axes_in(shapes[0]);
  if (record[Field::name] == "aten::convolution" && values.size() == 9) {
    outputs = {convolved_shape(first, axes_in(shapes[1]), values)};
    if (outputs[0].empty()) return found;
  } else if (record[Field::name] == "aten::convolution_backward" && values.size() == 11 &&
             first.size() >= 3) {
    const std::vector<std::string_view> wanted = list_items(values[10]);
    outputs = {axes_in(shapes[1]), axes_in(shapes[2]), {first[1]}};
    if (wanted.size() != outputs.size()) return found;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (wanted[i] == "False")
        outputs[i].clear();
      else if (wanted[i] != "True" || outputs[i].empty())
        return found;
    }
  }
  for (const Axes& output : outputs) {
    const char start = found.output_shapes.empty() ? '[' : ',';
    found.output_shapes += fmt::format("{}[{}]", start, fmt::join(output, ","));
    found.output_dtypes += fmt::format("{}\"{}\"", start, output.empty() ? "" : dtypes[0]);
  }
  if (!outputs.empty()) {
    found.output_shapes += ']';
    found.output_dtypes += ']';
  }
  return found;
}

}  // namespace gapscope::formats
