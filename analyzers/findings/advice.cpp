#include "analyzers/findings/advice.h"

namespace gapscope {
namespace {

struct Advice {
  FindingKind kind;
  std::string_view general;
  /// Where empty, the general advice serves.
  std::string_view pytorch;
  std::string_view jax;
};

constexpr auto kAdvice = std::to_array<Advice>({
    {FindingKind::tiny_operators, "Compile this code, or give each operator more to do.",
     "Wrap this code in torch.compile, or give each operator a larger batch.",
     "Wrap this code in jax.jit, outside any jax.grad or jax.vmap."},
    {FindingKind::launch_bound,
     "Capture the step in a CUDA graph, or launch fewer and larger kernels.",
     "Use torch.compile(mode=\"reduce-overhead\"), or capture the step with "
     "torch.cuda.graph. Both need fixed shapes. A larger batch is nearly free.",
     "Put the whole step under one jax.jit, and several steps under jax.lax.scan."},
    {FindingKind::operator_loop, "Do it once, over a leading axis for the rounds.",
     "Do it once over a leading axis for the rounds (gather, bmm, broadcasting), or use "
     "torch.vmap.",
     "Stack the inputs and use jax.vmap."},
    {FindingKind::small_jit, "Compile the code around these calls as well.",
     "Move torch.compile out to the function that makes these calls.",
     "Jit the function that makes these calls, with jax.lax.scan or fori_loop for a loop."},
    {FindingKind::large_pytree, "Pass fewer and larger arrays.", "",
     "Stack like leaves into one array and scan or vmap over it, flatten them with "
     "ravel_pytree, or run several steps in each call."},
    {FindingKind::per_parameter_optimizer, "Update all parameters in one kernel.",
     "Construct the optimizer with fused=True; foreach=True gains less on a CPU."},
    {FindingKind::fusable_chain, "Fuse these kernels into one.",
     "Wrap this code in torch.compile, which fuses the chain into one kernel.",
     "Wrap this code in jax.jit, which fuses the chain into one kernel."},
    {FindingKind::graph_break, "Move this out of the compiled function.",
     "Move this out of the compiled function, or express it with tensors (torch.where, "
     "torch.cond). fullgraph=True makes any further break an error."},
    {FindingKind::recompiles, "Keep shapes and constants the same from call to call.",
     "Pass numbers that change as tensors, and pad varying shapes to a few sizes or mark "
     "them with torch._dynamo.mark_dynamic.",
     "Pass values that change as arrays, not as static arguments; pad varying shapes to a "
     "few sizes; and jit the function once, outside the loop."},
    {FindingKind::hidden_sync, "Keep the value on the device, and read it once in many steps.",
     "Keep the value on the device: sum tensors in place of .item(), and use torch.where "
     "in place of masks and branches. Upload with non_blocking=True.",
     "Keep the value on the device, and fetch it a step later or once in many steps."},
    {FindingKind::small_copies, "Gather the values in one buffer, and copy that.",
     "Stack the values and move them in one .to() or .tolist(); create constants on the "
     "device once.",
     "Stack the values and move them in one jax.device_put or jax.device_get."},
    {FindingKind::pageable_copies, "Copy asynchronously from pinned memory (cudaHostAlloc).",
     "Keep the data in pinned memory (pin_memory=True in the DataLoader), and copy with "
     "non_blocking=True.",
     "Upload the next batch with jax.device_put while this step runs."},
    {FindingKind::repeated_conversion, "Convert it once, before the loop.",
     "Call .to() once before the loop and keep the result, or store the data in the type that it "
     "is used in.",
     "Call jax.device_put once before the loop, and pass the result."},
    {FindingKind::list_conversion, "Keep the data in one array.",
     "Keep the data in one NumPy array, or np.stack the rows, and use torch.from_numpy.",
     "Keep the data in one NumPy array, or np.stack the rows, before handing it to JAX."},
    {FindingKind::data_loading, "Load the next batches in other processes while this step runs.",
     "Give the DataLoader more num_workers, with persistent_workers=True; if no core is "
     "free, load and transform whole batches at once."},
    {FindingKind::blocking_io,
     "Do it in another thread or process while the step runs, or less often."},
    {FindingKind::slow_user_code,
     "Work on the whole batch with array operations in place of a Python loop, or do it "
     "in worker processes while the step runs."},
    {FindingKind::gc_pauses,
     "Call gc.freeze() after set-up, so that collections skip long-lived objects. Drop "
     "calls of gc.collect(), or raise gc.set_threshold()."},
    {FindingKind::float64, "Use float32 if its precision is enough.",
     "Use float32 if its precision is enough. NumPy arrays are float64 unless told "
     "otherwise, and promote what they meet.",
     "Use float32 if its precision is enough: turn jax_enable_x64 off, or cast the inputs."},
    {FindingKind::slow_kernel, "Look for denormal numbers or scattered strides in its inputs.",
     "Try torch.set_flush_denormal(True); if that does not help, look at its inputs' "
     "strides and make them contiguous once."},
    {FindingKind::too_many_threads, "Use fewer threads: set OMP_NUM_THREADS=1.",
     "Use fewer threads: torch.set_num_threads(1), or OMP_NUM_THREADS=1."},
    {FindingKind::late_rank,
     "Share this work evenly among the ranks, or take it out of the step. Speeding up the ranks "
     "that wait gains nothing."},
});
static_assert(kAdvice.size() == kValueCount<FindingKind>);

/// For the frameworks whose advice differs for few kinds.
struct OwnAdvice {
  Framework framework;
  FindingKind kind;
  std::string_view text;
};

constexpr auto kOwnAdvice = std::to_array<OwnAdvice>({
    {Framework::tensorflow, FindingKind::tiny_operators,
     "Put this code under tf.function, with jit_compile=True if it allows that."},
    {Framework::tensorflow, FindingKind::launch_bound,
     "Put the whole step under one tf.function(jit_compile=True)."},
    {Framework::tensorflow, FindingKind::operator_loop,
     "Stack the inputs and do it once, or use tf.vectorized_map."},
    {Framework::tensorflow, FindingKind::small_jit,
     "Move tf.function out to the code that makes these calls, with tf.range for a loop; in "
     "Keras, raise steps_per_execution."},
    {Framework::tensorflow, FindingKind::fusable_chain,
     "Put this code under tf.function(jit_compile=True), which fuses the chain into one kernel."},
    {Framework::tensorflow, FindingKind::recompiles,
     "Pass numbers that change as tensors; give varying shapes an input_signature with None, or "
     "set reduce_retracing=True; and apply tf.function once, outside the loop."},
    {Framework::tensorflow, FindingKind::data_loading,
     "End the tf.data pipeline with prefetch(tf.data.AUTOTUNE), give map "
     "num_parallel_calls, batch before mapping, and cache() what does not change. If it has "
     "all that, or Keras made it from arrays, take larger batches or set steps_per_execution."},
    {Framework::julia, FindingKind::gc_pauses,
     "Allocate less: keep buffers between steps, and work in place with mul!, .= and @views."},
    {Framework::julia, FindingKind::slow_user_code,
     "Look for globals and unstable types with @code_warntype, or do it on other threads while "
     "the step runs."},
    {Framework::julia, FindingKind::too_many_threads,
     "Use fewer threads: BLAS.set_num_threads(1)."},
});

}  // namespace

std::string advice_for(FindingKind kind, Framework framework) {
  for (const OwnAdvice& own : kOwnAdvice) {
    if (own.framework == framework && own.kind == kind) return std::string(own.text);
  }
  const Advice& advice = *std::ranges::find(kAdvice, kind, &Advice::kind);
  const std::string_view own = framework == Framework::pytorch ? advice.pytorch
                               : framework == Framework::jax   ? advice.jax
                                                               : "";
  return std::string(own.empty() ? advice.general : own);
}

}  // namespace gapscope
