#include <array>

#include "base/strings.h"
#include "frameworks/pytorch/pytorch.h"

namespace gapscope::frameworks {
namespace {

/// Without the underscore of in-place variants.
constexpr auto kOperators = std::to_array<OperatorNames>({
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

/// Inductor's store of a ReLU's mask, as measured with PyTorch 2.16 on AVX-512. The bound is for
/// where several threads share it.
constexpr MaskCost kReluMask{.ns_per_element = 8, .most_times_the_operator = 40};

OperatorClass operator_class(std::string_view name) {
  if (!contains(name, "::") || starts_with_any(name, {"autograd::", "torch::autograd::"})) {
    return OperatorClass::none;
  }
  if (!name.starts_with("aten::")) return OperatorClass::other;
  name.remove_prefix(6);
  if (starts_with_any(name, {"_foreach_", "_fused_"})) return OperatorClass::batched;
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  const OperatorClass type = class_in(kOperators, name);
  return type != OperatorClass::none ? type : OperatorClass::other;
}

}  // namespace

void Pytorch::describe_operator(std::string_view name, OperatorTraits& traits) const {
  traits.type = operator_class(name);
  // Most of these names are NumPy's, which other frameworks give their functions too.
  if (traits.type == OperatorClass::none) note_dispatched_type(kOperators, name, traits);
  traits.copies_elements = name == "aten::copy_";
  // The engine's own event around it does not tell: that is there too if the gradient is returned.
  traits.stores_gradient = name == "torch::autograd::AccumulateGrad";
  traits.draws_random_numbers =
      starts_with_any(name, {"aten::rand", "aten::normal", "aten::uniform", "aten::bernoulli",
                             "aten::multinomial", "aten::exponential"}) ||
      contains(name, "dropout");
  traits.is_fused_update = name.starts_with("aten::_fused_");
  // Clipping gradients takes foreach operators too, but none that adds.
  traits.is_batched_update = starts_with_any(name, {"aten::_foreach_add", "aten::_foreach_sub"});
  traits.reads_only_signs = name == "aten::threshold_backward";
  if (name.starts_with("aten::relu")) traits.mask_cost = &kReluMask;
}

}  // namespace gapscope::frameworks
