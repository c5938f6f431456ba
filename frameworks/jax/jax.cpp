#include "frameworks/jax/jax.h"

#include <array>

namespace gapscope::frameworks {
namespace {

/// The functions of jax.numpy and jax.lax whose names or meanings are not PyTorch's.
constexpr auto kFunctions = std::to_array<OperatorNames>({
    {OperatorClass::pointwise,
     " subtract multiply divide negative absolute integer_pow max min select_n add_any greater "
     "greater_equal less less_equal equal not_equal convert_element_type broadcast_in_dim "},
    {OperatorClass::costly_pointwise, " power logistic "},
    {OperatorClass::reduction, " reduce_sum reduce_max reduce_min reduce_prod "},
    {OperatorClass::product, " dot_general conv_general_dilated "},
});

constexpr auto kAdvice = std::to_array<Advice>({
    {FindingKind::tiny_operators, "Wrap this code in jax.jit, outside any jax.grad or jax.vmap."},
    {FindingKind::launch_bound,
     "Put the whole step under one jax.jit, and several steps under jax.lax.scan."},
    {FindingKind::operator_loop, "Stack the inputs and use jax.vmap, if memory holds them all."},
    {FindingKind::small_jit,
     "Jit the function that makes these calls, with jax.lax.scan or fori_loop for a loop."},
    {FindingKind::large_pytree,
     "Stack like leaves into one array and scan or vmap over it, or run several steps in each "
     "call. What works leaf by leaf, as a norm or a mask for weight decay does, must then be told "
     "of the new axis."},
    {FindingKind::fusable_chain,
     "Wrap this code in jax.jit, which fuses the chain into one kernel."},
    {FindingKind::recompiles,
     "Pass values that change as arrays, unless they set a shape or a branch; pad varying shapes "
     "to a few sizes, and mask the padding; and jit the function once, outside the loop, with all "
     "that changes as arguments."},
    {FindingKind::recompiles,
     "Jit your outermost call that leads here, once and outside the loop, as in apply = "
     "jax.jit(model.apply), with flags that set a shape or a branch in static_argnames.",
     Situation::traced_by_library},
    {FindingKind::hidden_sync,
     "If the next step does not depend on the value, keep it on the device, and fetch it a step "
     "later or once in many steps."},
    {FindingKind::hidden_sync,
     "It uploads a value. Make that on the device, or upload it once if it does not change.",
     Situation::upload},
    {FindingKind::small_copies,
     "If no value is needed before the next is made, stack them and move them in one "
     "jax.device_put or jax.device_get."},
    {FindingKind::pageable_copies,
     "Upload the next batch with jax.device_put while this step runs, and do not write to its "
     "source until the copy has ended."},
    {FindingKind::pageable_copies,
     "Download less, by reducing or slicing on the device first, or call copy_to_host_async() well "
     "before the value is read.",
     Situation::download},
    {FindingKind::repeated_conversion,
     "Call jax.device_put once before the loop and pass the result, if nothing writes to the "
     "source between steps."},
    {FindingKind::list_conversion,
     "Keep the data in one NumPy array, or np.stack the rows, and hand that to JAX with the dtype "
     "that it has now."},
    {FindingKind::float64,
     "Use float32 if its precision is enough: cast the inputs, or turn jax_enable_x64 off if "
     "nothing else needs 64 bits, integers included."},
    {FindingKind::idle_tensor_cores,
     "Leave jax_default_matmul_precision and the products' precision at their defaults, or compute "
     "in bfloat16, if fewer bits are enough."},
    {FindingKind::needless_copy,
     "Jit the update with donate_argnums for that argument, and use only the result afterwards: "
     "the donated array is deleted."},
});

constexpr auto kJaxRemedies = std::to_array<Advice>({
    {FindingKind::tiny_operators, "jax.jit"},
    {FindingKind::fusable_chain, "jax.jit"},
    {FindingKind::launch_bound, "jax.jit"},
    {FindingKind::small_jit, "jax.jit"},
    {FindingKind::operator_loop, "jax.jit"},
    {FindingKind::needless_copy, "donate_argnums"},
    {FindingKind::debugging_switch, "turn it off"},
});

}  // namespace

Signs Jax::signs_in(const Trace& trace) const {
  // A JAX program may well load its data with another framework, and hardly ever the reverse.
  return {.by_frames = has_frame_in(trace, "jax/_src/") ? Confidence::certain : Confidence::none,
          .by_names = Confidence::fair,
          .names = count_names(trace, {"PjitFunction", "jit_", "jit("})};
}

Role Jax::role_of(EventKind kind, std::string_view name) const {
  // XLA's own NVTX ranges, such as "XlaModule:#hlo_module=jit_f#".
  if (kind == EventKind::range && starts_with_any(name, {"Xla", "Thunk"}) && contains(name, ":#"))
    return Role::framework;
  return kind == EventKind::call && name.ends_with(" block_until_ready") ? Role::synchronize
                                                                         : Role::none;
}

void Jax::describe_operator(std::string_view name, OperatorTraits& traits) const {
  note_dispatched_type(kFunctions, name, traits);
}

std::span<const Advice> Jax::advice() const { return kAdvice; }

std::span<const Advice> Jax::remedies() const { return kJaxRemedies; }

Compiler Jax::compiler() const {
  // An eager operator is itself a call of compiled code.
  return {.call_cost = 1,
          .call_cost_with_gradients = 1,
          .conditions = kTracedOnce,
          .long_loop_remedy = "write it with jax.lax.scan",
          .whole_step_conditions = kTracedOnce};
}

Loading Jax::loading() const { return {.survives_fork = false}; }

}  // namespace gapscope::frameworks
