#include "trace/model/operator_classes.h"

#include <array>
#include <optional>
#include <span>
#include <string>

#include "base/strings.h"

namespace gapscope::inline trace {
namespace {

struct Rule {
  OperatorClass type;
  std::string_view names;  // each between spaces, without the underscore of in-place variants
};

constexpr auto kRules = std::to_array<Rule>({
    {OperatorClass::view,
     " view view_as _unsafe_view reshape reshape_as _reshape_alias flatten unflatten ravel t "
     "numpy_T mT transpose permute movedim swapaxes squeeze unsqueeze expand expand_as "
     "broadcast_to broadcast_tensors select slice narrow as_strided alias detach split "
     "split_with_sizes unsafe_split chunk unbind unfold diagonal contiguous "
     "resolve_neg view_as_real view_as_complex result_type size is_same_size "},
    {OperatorClass::allocation,
     " empty empty_like empty_strided new_empty new_empty_strided resize "},
    {OperatorClass::pointwise,
     " add sub rsub mul div true_divide neg abs sign sgn square reciprocal relu relu6 leaky_relu "
     "hardtanh hardsigmoid hardswish threshold clamp clamp_min clamp_max clip minimum maximum "
     "where masked_fill lerp addcmul addcdiv eq ne lt le gt ge logical_and logical_or logical_not "
     "bitwise_and bitwise_or bitwise_xor bitwise_not __and__ __or__ __xor__ __iand__ __ior__ "
     "floor ceil round trunc isnan nan_to_num clone copy fill zero zeros zeros_like ones ones_like "
     "full full_like new_zeros new_ones threshold_backward leaky_relu_backward hardtanh_backward "
     "tanh_backward sigmoid_backward native_dropout_backward "},
    {OperatorClass::costly_pointwise,
     " exp exp2 expm1 log log2 log10 log1p pow sqrt rsqrt sin cos tan sinh cosh tanh asin acos "
     "atan atan2 erf erfc erfinv lgamma sigmoid logit log_sigmoid gelu silu mish elu selu softplus "
     "remainder fmod floor_divide xlogy logaddexp hypot gelu_backward silu_backward elu_backward "
     "softplus_backward mse_loss_backward "},
    {OperatorClass::reduction,
     " sum mean prod amax amin max min argmax argmin any all var std var_mean norm "
     "linalg_vector_norm linalg_norm logsumexp softmax _softmax log_softmax _log_softmax "
     "layer_norm native_layer_norm rms_norm mse_loss l1_loss smooth_l1_loss huber_loss "
     "_softmax_backward_data _log_softmax_backward_data native_layer_norm_backward "},
    {OperatorClass::cast, " to _to_copy type_as "},
    {OperatorClass::indexing,
     " index index_select gather take_along_dim embedding cat concat stack repeat roll flip pad "
     "constant_pad_nd tril triu one_hot arange index_put scatter select_backward slice_backward "},
    {OperatorClass::product,
     " mm bmm mv dot addmm addmv baddbmm matmul linear bilinear einsum tensordot conv1d conv2d "
     "conv3d conv_transpose2d convolution convolution_backward scaled_dot_product_attention "},
    {OperatorClass::read, " item _local_scalar_dense is_nonzero equal allclose resolve_conj "},
    {OperatorClass::intake, " lift_fresh "},
});

constexpr auto kDispatchRules = std::to_array<Rule>({
    {OperatorClass::pointwise,
     " subtract multiply divide negative absolute integer_pow max min select_n add_any greater "
     "greater_equal less less_equal equal not_equal convert_element_type broadcast_in_dim "},
    {OperatorClass::costly_pointwise, " power logistic "},
    {OperatorClass::reduction, " reduce_sum reduce_max reduce_min reduce_prod "},
    {OperatorClass::product, " dot_general conv_general_dilated "},
    // TensorFlow's.
    {OperatorClass::pointwise,
     " Add AddV2 AddN Sub Mul RealDiv DivNoNan Neg Abs Sign Square SquaredDifference Reciprocal "
     "Relu Relu6 LeakyRelu Maximum Minimum Select SelectV2 Equal NotEqual Less LessEqual Greater "
     "GreaterEqual LogicalAnd LogicalOr LogicalNot Floor BiasAdd Cast Fill ZerosLike OnesLike "
     "BroadcastTo ReluGrad TanhGrad SigmoidGrad SqrtGrad RsqrtGrad AssignAddVariableOp "
     "AssignSubVariableOp "},
    {OperatorClass::costly_pointwise,
     " Exp Expm1 Log Log1p Pow Sqrt Rsqrt Sin Cos Tanh Erf Erfc Sigmoid Softplus Elu Selu "},
    {OperatorClass::reduction,
     " Sum Mean Prod Max Min All Any ArgMax ArgMin Softmax LogSoftmax BiasAddGrad "},
    {OperatorClass::indexing,
     " Reshape ExpandDims Squeeze Transpose Identity Shape StridedSlice Slice GatherV2 Pack Unpack "
     "ConcatV2 Tile OneHot BroadcastGradientArgs ReadVariableOp AssignVariableOp "},
    {OperatorClass::product,
     " MatMul BatchMatMulV2 BatchMatMulV3 Einsum Conv2D Conv3D Conv2DBackpropInput "
     "Conv2DBackpropFilter DepthwiseConv2dNative "},
});

std::optional<OperatorClass> look_up(std::span<const Rule> rules, std::string_view name) {
  const std::string word = std::string(" ").append(name).append(" ");
  for (const Rule& rule : rules) {
    if (contains(rule.names, word)) return rule.type;
  }
  return {};
}

}  // namespace

OperatorClass operator_class(std::string_view name) {
  if (!contains(name, "::") || starts_with_any(name, {"autograd::", "torch::autograd::"})) {
    return OperatorClass::none;
  }
  if (!name.starts_with("aten::")) return OperatorClass::other;
  name.remove_prefix(6);
  if (starts_with_any(name, {"_foreach_", "_fused_"})) return OperatorClass::batched;
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  return look_up(kRules, name).value_or(OperatorClass::other);
}

OperatorClass dispatch_class(std::string_view name) {
  if (name.starts_with('_')) name.remove_prefix(1);
  const OperatorClass type =
      look_up(kDispatchRules, name).value_or(look_up(kRules, name).value_or(OperatorClass::none));
  // Arrays are immutable, so what would be a view is a copy, which a compiler leaves out.
  return type == OperatorClass::view ? OperatorClass::indexing : type;
}

bool copies_elements(std::string_view name) { return name == "aten::copy_"; }

bool stores_gradient(std::string_view name) { return name == "torch::autograd::AccumulateGrad"; }

}  // namespace gapscope::inline trace
