#include "recorder/xla/hlo_products.h"

#include <algorithm>
#include <numeric>

#include "base/strings.h"

namespace gapscope::recorder {
namespace {

// Field numbers of hlo.proto and xla_data.proto.
enum ProductField : uint32_t {
  kWindow = 15,
  kConvolutionAxes = 16,
  kDotAxes = 30,
  kFeatureGroups = 50,
  kBatchGroups = 58
};
enum DotAxesField : uint32_t { kLeftContracting = 1 };
enum ConvolutionAxesField : uint32_t {
  kInputBatch = 7,
  kInputFeature = 8,
  kOutputFeature = 10,
  kInputSpatial = 11,
  kOutputSpatial = 12
};
enum WindowField : uint32_t {
  kWindowSize = 1,
  kWindowStride = 2,
  kWindowPaddingLow = 3,
  kWindowDilation = 5,
  kWindowBaseDilation = 6
};

/// Products of two such stay within an integer.
constexpr int64_t kLongestAxis = int64_t{1} << 30U;

int64_t bounded_field(std::string_view message, uint32_t field, int64_t least = 1) {
  return std::clamp(formats::find_field(message, field).number, least, kLongestAxis);
}

std::vector<std::string_view> window_axes(const HloInstruction& instruction) {
  std::vector<std::string_view> axes;
  formats::for_fields(formats::find_field(instruction.message, kWindow).bytes,
                      [&](const formats::ProtoValue& axis) { axes.push_back(axis.bytes); });
  return axes;
}

double dot_flops(const HloInstruction& dot, const std::vector<int64_t>& contracted_axes) {
  double flops = 2 * dot.array().elements();
  for (const int64_t axis : contracted_axes)
    flops = std::min(flops * static_cast<double>(dot.operand(0).array().size(axis)), kMostHloCount);
  return flops;
}

}  // namespace

double window_elements(const HloInstruction& instruction) {
  HloArray window;
  for (const std::string_view axis : window_axes(instruction))
    window.sizes.push_back(bounded_field(axis, kWindowSize));
  return window.elements();
}

/// How many pairs of a tap and an output read an element of the input, and not its padding or the
/// holes that dilating it leaves.
double ProductCounter::reads_along_axis(std::string_view window, int64_t inputs, int64_t outputs) {
  const int64_t taps = bounded_field(window, kWindowSize);
  const int64_t stride = bounded_field(window, kWindowStride);
  const int64_t padding = bounded_field(window, kWindowPaddingLow, -kLongestAxis);
  const int64_t tap_spacing = bounded_field(window, kWindowDilation);
  const int64_t spacing = bounded_field(window, kWindowBaseDilation);
  outputs = std::min(outputs, kLongestAxis);
  // For one tap, every so many outputs meet an element.
  const int64_t period = spacing / std::gcd(stride, spacing);
  if (taps * period > steps_left_)
    return static_cast<double>(taps * outputs) / static_cast<double>(spacing);
  steps_left_ -= taps * period;
  const int64_t last_element = (std::min(inputs, kLongestAxis) - 1) * spacing;
  int64_t reads = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t offset = tap * tap_spacing - padding;
    if (offset > last_element) break;
    const int64_t last = std::min(outputs - 1, (last_element - offset) / stride);
    int64_t first = offset < 0 ? (stride - 1 - offset) / stride : 0;
    const int64_t give_up = first + period;
    while (first <= last && first < give_up && (first * stride + offset) % spacing != 0) ++first;
    if (first <= last && first < give_up) reads += (last - first) / period + 1;
  }
  return static_cast<double>(reads);
}

double ProductCounter::convolution_flops(const HloInstruction& instruction, const HloArray& input,
                                         const HloArray& output) {
  const std::string_view axes = formats::find_field(instruction.message, kConvolutionAxes).bytes;
  const auto size = [&](const HloArray& array, uint32_t axis) {
    return static_cast<double>(array.size(formats::find_field(axes, axis).number));
  };
  const auto groups = static_cast<double>(bounded_field(instruction.message, kFeatureGroups) *
                                          bounded_field(instruction.message, kBatchGroups));
  double flops = 2 * size(input, kInputBatch) * size(input, kInputFeature) *
                 size(output, kOutputFeature) / groups;
  const std::vector<std::string_view> window = window_axes(instruction);
  const std::vector<int64_t> inputs = numbers_in_field(axes, kInputSpatial);
  const std::vector<int64_t> outputs = numbers_in_field(axes, kOutputSpatial);
  for (size_t axis = 0; axis < std::min({window.size(), inputs.size(), outputs.size()}); ++axis) {
    flops *= reads_along_axis(window[axis], input.size(inputs[axis]), output.size(outputs[axis]));
    flops = std::min(flops, kMostHloCount);
  }
  return std::min(flops, kMostHloCount);
}

double ProductCounter::flops_of(const HloInstruction& instruction) {
  const HloArray& result = instruction.array();
  const HloArray& first = instruction.operand(0).array();
  const HloArray& second = instruction.operand(1).array();
  const std::string_view target = instruction.call_target;
  if (instruction.opcode == "dot") {
    const std::string_view axes = formats::find_field(instruction.message, kDotAxes).bytes;
    return dot_flops(instruction, numbers_in_field(axes, kLeftContracting));
  }
  if (starts_with_any(target, {"__cublas$gemm", "__cublas$lt$matmul"})) {
    return dot_flops(instruction,
                     numbers_in_config(instruction.backend_config, "lhs_contracting_dimensions"));
  }
  if (target == "__onednn$matmul") {
    const bool is_transposed = contains(instruction.backend_config, R"("transpose_a":true)");
    return dot_flops(instruction, {std::ssize(first.sizes) - (is_transposed ? 2 : 1)});
  }
  // cuDNN's backward passes are described by the forward one.
  if (target == "__cudnn$convBackwardInput") return convolution_flops(instruction, result, first);
  if (target == "__cudnn$convBackwardFilter") return convolution_flops(instruction, first, second);
  if (instruction.opcode == "convolution" || target.starts_with("__cudnn$conv"))
    return convolution_flops(instruction, first, result);
  return 0;
}

}  // namespace gapscope::recorder
