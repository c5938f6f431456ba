#include <array>
#include <string>
#include <utility>

#include "base/strings.h"
#include "frameworks/pytorch/products.h"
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

/// The _foreach_ operators. A sum of squares or of absolute values is their norm.
constexpr std::string_view kListForms =
    " add sub rsub mul div neg abs sign sqrt rsqrt reciprocal pow square lerp addcmul addcdiv "
    "clamp "
    "clamp_min clamp_max clip minimum maximum copy zero exp log tanh sigmoid norm linalg_norm "
    "linalg_vector_norm sum max ";

bool has_list_form(std::string_view name) {
  if (!name.starts_with("aten::")) return false;
  name.remove_prefix(6);
  if (name.ends_with('_')) name.remove_suffix(1);
  return contains(kListForms, " " + std::string(name) + " ");
}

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

/// In-place variants are not among them, unless they are listed.
constexpr auto kUses = std::to_array<std::pair<OperatorUse, std::string_view>>({
    {OperatorUse::softmax, " softmax _softmax _safe_softmax "},
    {OperatorUse::exponential, " exp exp_ "},
    {OperatorUse::dropout, " dropout dropout_ native_dropout "},
    {OperatorUse::concatenation, " cat concat concatenate vstack hstack row_stack "},
    {OperatorUse::padding, " pad constant_pad_nd "},
    {OperatorUse::lookup,
     " embedding embedding_bag index index_select gather take_along_dim nll_loss_nd nll_loss "},
    {OperatorUse::dense_lookup_gradient,
     " embedding_dense_backward _embedding_bag_dense_backward index_select_backward "},
    {OperatorUse::changed_copy,
     " clone roll index_put index_copy index_add index_fill scatter scatter_add slice_scatter "
     "select_scatter "},
    {OperatorUse::fill,
     " zero_ fill_ _foreach_zero_ zeros zeros_like ones ones_like full full_like new_zeros "
     "new_ones new_full "},
    {OperatorUse::spatial,
     " max_pool2d max_pool2d_with_indices avg_pool2d upsample_nearest2d upsample_bilinear2d "
     "batch_norm native_batch_norm "
     "avg_pool2d_backward upsample_nearest2d_backward upsample_bilinear2d_backward "},
    {OperatorUse::norm_or_scale, " norm linalg_vector_norm _foreach_norm _foreach_mul_ mul_ "},
});

OperatorUse use_of_operator(std::string_view name) {
  if (!name.starts_with("aten::")) return OperatorUse::other;
  const std::string word = std::string(" ").append(name.substr(6)).append(" ");
  for (const auto& [use, names] : kUses) {
    if (contains(names, word)) return use;
  }
  return OperatorUse::other;
}

}  // namespace

bool Pytorch::implements(OperatorUse use, std::string_view function) const {
  return use == OperatorUse::concatenation &&
         starts_with_any(function, {"at::_ops::cat::", "at::native::structured_cat_out_cpu"});
}

void Pytorch::describe_operator(std::string_view name, OperatorTraits& traits) const {
  traits.type = operator_class(name);
  // Most of these names are NumPy's, which other frameworks give their functions too.
  if (traits.type == OperatorClass::none) note_dispatched_type(kOperators, name, traits);
  traits.use = use_of_counted_product(name);
  traits.has_formula = traits.use != OperatorUse::other;
  if (!traits.has_formula) traits.use = use_of_operator(name);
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
  traits.has_list_form = has_list_form(name);
  traits.reads_only_signs = name == "aten::threshold_backward";
  if (name.starts_with("aten::relu")) traits.mask_cost = &kReluMask;
}

}  // namespace gapscope::frameworks
