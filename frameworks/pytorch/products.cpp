// The FLOPs of products, from their shapes. They are counted as torch.utils.flop_counter counts
// them.
#include "frameworks/pytorch/products.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.h"
#include "frameworks/pytorch/pytorch.h"

namespace gapscope::frameworks {
namespace {

using Shapes = std::span<const TensorShape>;

/// `from` begins with the first operand.
using Formula = std::optional<ProductCost> (*)(Shapes from, Shapes outputs);

double size_of(const TensorShape& shape, int axis) { return static_cast<double>(shape.size(axis)); }

ProductCost cost_of_operands(double flops, double bytes, const TensorShape& first,
                             const TensorShape& second) {
  return {flops, bytes, first.dtype,
          fmt::format("[{}] [{}]", fmt::join(first.sizes, ","), fmt::join(second.sizes, ","))};
}

ProductCost cost_of_matrices(const TensorShape& left, const TensorShape& right, double rows,
                             double columns) {
  const double inner = size_of(left, -1);
  const double result = left.elements / inner * columns;
  ProductCost cost = cost_of_operands(
      2 * result * inner, left.bytes() + right.bytes() + result * bytes_of_element(left.dtype),
      left, right);
  cost.batch = left.elements / inner / rows;
  cost.rows = rows;
  cost.inner = inner;
  cost.columns = columns;
  return cost;
}

std::optional<ProductCost> matrices(Shapes from, Shapes /*outputs*/) {
  return cost_of_matrices(from[0], from[1], size_of(from[0], -2),
                          from[1].sizes.size() > 1 ? size_of(from[1], -1) : 1);
}

/// The weight may be packed into any shape.
std::optional<ProductCost> packed_linear(Shapes from, Shapes outputs) {
  if (outputs.empty()) return {};
  return cost_of_matrices(from[0], from[1], from[0].elements / size_of(from[0], -1),
                          size_of(outputs[0], -1));
}

std::optional<ProductCost> convolving(const TensorShape& input, const TensorShape& weight,
                                      const TensorShape& output, double passes) {
  if (output.sizes.size() != input.sizes.size() || output.size(0) != input.size(0) ||
      output.elements == 0)
    return {};
  const double inputs = input.elements / size_of(input, 1);
  const double results = output.elements / size_of(output, 1);
  const bool fits_plain = weight.size(0) == output.size(1);
  const double stride = std::round(size_of(output, -1) / size_of(input, -1));
  const bool is_enlarged =
      stride >= 2 &&
      std::abs(size_of(output, -1) - stride * size_of(input, -1)) <= size_of(weight, -1);
  // Flags are not recorded, but a transposed one has its channels the other way round, or enlarges.
  const bool is_transposed = weight.size(0) == input.size(1) &&
                             output.size(1) % weight.size(1) == 0 && (!fits_plain || is_enlarged);
  if (!fits_plain && !is_transposed) return {};
  return cost_of_operands(passes * 2 * (is_transposed ? inputs : results) * weight.elements,
                          passes * (input.bytes() + weight.bytes() + output.bytes()), input,
                          weight);
}

std::optional<ProductCost> convolution(Shapes from, Shapes outputs) {
  return outputs.empty() ? std::nullopt : convolving(from[0], from[1], outputs[0], 1);
}

/// Where the results are not known, both gradients are taken to be wanted.
double gradients_among(Shapes outputs) {
  if (outputs.size() < 2) return 2;
  return (outputs[0].elements > 0 ? 1 : 0) + (outputs[1].elements > 0 ? 1 : 0);
}

std::optional<ProductCost> convolution_backward(Shapes from, Shapes outputs) {
  return convolving(from[1], from[2], from[0], gradients_among(outputs));
}

std::optional<ProductCost> cudnn_convolution_backward(Shapes from, Shapes outputs) {
  return convolving(from[0], from[2], from[1], gradients_among(outputs));
}

/// A causal mask is not taken off, as is the custom.
template <int kKeysAxis, bool kIsBackward>
std::optional<ProductCost> attention(Shapes from, Shapes /*outputs*/) {
  const TensorShape& query = from[0];
  const double width = size_of(query, -1);
  const double value_width = size_of(from[2], -1);
  const double scores = query.elements / width * size_of(from[1], kKeysAxis);
  const double bytes = 2 * query.bytes() + from[1].bytes() + from[2].bytes();
  return cost_of_operands(
      2 * scores * (kIsBackward ? 3 * width + 2 * value_width : width + value_width),
      kIsBackward ? 2 * bytes : bytes, query, from[1]);
}

/// The weights are two matrices, or one list.
template <int kPasses>
std::optional<ProductCost> recurrence(Shapes from, Shapes /*outputs*/) {
  const double weights =
      from[1].elements + (from[1].is_list || from.size() < 3 ? 0 : from[2].elements);
  return cost_of_operands(
      kPasses * 2 * from[0].elements / size_of(from[0], -1) * weights,
      kPasses * (2 * from[0].bytes() + weights * bytes_of_element(from[0].dtype)), from[0],
      from[1]);
}

struct CountedProduct {
  std::string_view names;  // each between spaces
  OperatorUse use;
  Formula formula;
  size_t first_operand = 0;
  size_t operands = 2;
};

constexpr auto kCountedProducts = std::to_array<CountedProduct>({
    {" aten::mm aten::bmm aten::mv aten::dot aten::_int_mm aten::_scaled_mm ",
     OperatorUse::matrix_product, matrices},
    {" aten::addmm aten::baddbmm aten::addbmm aten::addmv aten::_addmm_activation ",
     OperatorUse::matrix_product, matrices, 1},
    {" aten::mkldnn_linear mkldnn::_linear_pointwise mkl::_mkl_linear ",
     OperatorUse::matrix_product, packed_linear},
    {" aten::convolution mkldnn::_convolution_pointwise ", OperatorUse::convolution, convolution},
    {" aten::convolution_backward ", OperatorUse::convolution, convolution_backward, 0, 3},
    {" aten::cudnn_convolution_backward ", OperatorUse::convolution, cudnn_convolution_backward, 0,
     3},
    {" aten::_scaled_dot_product_flash_attention aten::_scaled_dot_product_efficient_attention "
     "aten::_scaled_dot_product_cudnn_attention aten::_scaled_dot_product_flash_attention_for_cpu ",
     OperatorUse::attention, attention<-2, false>, 0, 3},
    {" aten::_scaled_dot_product_flash_attention_backward "
     "aten::_scaled_dot_product_efficient_attention_backward "
     "aten::_scaled_dot_product_cudnn_attention_backward "
     "aten::_scaled_dot_product_flash_attention_for_cpu_backward ",
     OperatorUse::attention, attention<-2, true>, 1, 3},
    {" flash_attn::_flash_attn_forward ", OperatorUse::attention, attention<-3, false>, 0, 3},
    {" flash_attn::_flash_attn_backward ", OperatorUse::attention, attention<-3, true>, 1, 3},
    {" aten::mkldnn_rnn_layer aten::_cudnn_rnn ", OperatorUse::recurrence, recurrence<1>},
    {" aten::mkldnn_rnn_layer_backward aten::_cudnn_rnn_backward ", OperatorUse::recurrence,
     recurrence<2>},
});

const CountedProduct* counted_product(std::string_view name) {
  if (name.ends_with('_')) name.remove_suffix(1);
  const std::string word = fmt::format(" {} ", name);
  const auto* found = std::ranges::find_if(
      kCountedProducts, [&](const CountedProduct& row) { return contains(row.names, word); });
  return found != kCountedProducts.end() ? found : nullptr;
}

}  // namespace

OperatorUse use_of_counted_product(std::string_view name) {
  const CountedProduct* product = counted_product(name);
  return product != nullptr ? product->use : OperatorUse::other;
}

std::optional<ProductCost> Pytorch::product_cost(std::string_view name, Shapes inputs,
                                                 Shapes outputs) const {
  const CountedProduct* product = counted_product(name);
  if (product == nullptr || inputs.size() < product->first_operand + product->operands) return {};
  inputs = inputs.subspan(product->first_operand);
  const auto is_empty = [](const TensorShape& shape) {
    return shape.sizes.empty() || shape.volume() == 0;
  };
  if (std::ranges::any_of(inputs.first(product->operands), is_empty)) return {};
  return product->formula(inputs, outputs);
}

}  // namespace gapscope::frameworks
