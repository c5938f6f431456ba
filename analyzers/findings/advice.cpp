#include "analyzers/findings/advice.h"

namespace gapscope::analyzers {
namespace {

struct Advice {
  FindingKind kind;
  std::string_view general;
  /// Where empty, the general advice serves.
  std::string_view pytorch;
  std::string_view jax;
};

/// Each states what it needs. Where the trace shows more, the finder has advice or conditions of
/// its own.
constexpr auto kAdvice = std::to_array<Advice>({
    {FindingKind::tiny_operators, "Compile this code, or give each operator more to do.",
     "Wrap this code in torch.compile.",
     "Wrap this code in jax.jit, outside any jax.grad or jax.vmap."},
    {FindingKind::launch_bound,
     "Launch fewer and larger kernels, or capture the step in a CUDA graph if its shapes and "
     "control flow are fixed.",
     "If shapes and control flow are fixed, use torch.compile(mode=\"reduce-overhead\"), or "
     "capture the step with torch.cuda.graph. Either overwrites its results in the next step.",
     "Put the whole step under one jax.jit, and several steps under jax.lax.scan."},
    {FindingKind::operator_loop,
     "Do it once over a leading axis for the rounds, if memory holds them all.",
     "Do it once over a leading axis for the rounds (gather, bmm, broadcasting) or with "
     "torch.vmap, if memory holds them all and no operator mixes the rows of a batch.",
     "Stack the inputs and use jax.vmap, if memory holds them all."},
    {FindingKind::small_jit, "Compile the code around these calls as well.",
     "Move torch.compile out to the function that makes these calls.",
     "Jit the function that makes these calls, with jax.lax.scan or fori_loop for a loop."},
    {FindingKind::large_pytree, "Pass fewer and larger arrays.", "",
     "Stack like leaves into one array and scan or vmap over it, or run several steps in each "
     "call. What works leaf by leaf, as a norm or a mask for weight decay does, must then be told "
     "of the new axis."},
    {FindingKind::per_parameter_optimizer, "Update all parameters in one kernel.",
     "If the optimizer's constructor has a fused or foreach option, turn one on; fused needs dense "
     "floating-point parameters. Otherwise write its step with the torch._foreach_ operators."},
    {FindingKind::fusable_chain, "Fuse these kernels into one.",
     "Wrap this code in torch.compile, which fuses the chain into one kernel.",
     "Wrap this code in jax.jit, which fuses the chain into one kernel."},
    {FindingKind::graph_break, "Move this out of the compiled function.",
     "Move this out of the compiled function, or express it with tensors: torch.cond, or "
     "torch.where if both sides stay finite. fullgraph=True makes any further break an error."},
    {FindingKind::recompiles, "Keep shapes and constants the same from call to call.",
     "Pass numbers that change as tensors, unless they set a shape or a branch. Mark varying "
     "shapes with torch._dynamo.mark_dynamic, or pad them to a few sizes and mask the padding.",
     "Pass values that change as arrays, unless they set a shape or a branch; pad varying shapes "
     "to a few sizes, and mask the padding; and jit the function once, outside the loop, with all "
     "that changes as arguments."},
    {FindingKind::hidden_sync,
     "If the next work does not depend on the value, keep it on the device, and read it once in "
     "many steps.",
     "Keep the value on the device, unless Python needs it at once: sum detached tensors in place "
     "of .item(), and use torch.where in place of masks and branches if both sides stay finite.",
     "If the next step does not depend on the value, keep it on the device, and fetch it a step "
     "later or once in many steps."},
    {FindingKind::small_copies,
     "If no value is needed before the next is made, gather them in one buffer and copy that.",
     "If no value is needed before the next is made, stack them and move them in one .to() or "
     ".tolist(). Create constants on the device once.",
     "If no value is needed before the next is made, stack them and move them in one "
     "jax.device_put or jax.device_get."},
    // For uploads.
    {FindingKind::pageable_copies,
     "Upload asynchronously from pinned memory (cudaHostAlloc), and do not write to the source "
     "until the copy has ended.",
     "Keep the data in a pinned tensor that is made once. Use non_blocking=True for the upload "
     "alone, and do not write to the source until the copy has ended.",
     "Upload the next batch with jax.device_put while this step runs, and do not write to its "
     "source until the copy has ended."},
    {FindingKind::repeated_conversion,
     "Convert it once before the loop, if nothing writes to it between steps.",
     "Call .to() once before the loop and keep the result, if nothing writes to either between "
     "steps and the source is not trained.",
     "Call jax.device_put once before the loop and pass the result, if nothing writes to the "
     "source between steps."},
    {FindingKind::list_conversion, "Keep the data in one array, of the type that it has now.", "",
     "Keep the data in one NumPy array, or np.stack the rows, and hand that to JAX with the dtype "
     "that it has now."},
    {FindingKind::data_loading,
     "Load the next batches in other processes while this step runs, each with its own part of "
     "the data, its own open files and its own random seed."},
    {FindingKind::blocking_io,
     "Do it less often, or in another thread or process if the step need not wait for it. Give "
     "that a copy of whatever the step goes on to change."},
    {FindingKind::slow_user_code,
     "If the items do not depend on each other, work on all at once with array operations in place "
     "of a Python loop. Or do it in worker processes, if it needs nothing from the step that runs "
     "meanwhile."},
    {FindingKind::gc_pauses,
     "Call gc.freeze() once after set-up, so that collections skip long-lived objects; cycles "
     "among those are then never freed. If memory allows, drop calls of gc.collect() or raise "
     "gc.set_threshold()."},
    {FindingKind::float64, "Use float32 if its precision is enough.",
     "Use float32 if its precision is enough. NumPy arrays are float64 unless told "
     "otherwise, and promote what they meet.",
     "Use float32 if its precision is enough: cast the inputs, or turn jax_enable_x64 off if "
     "nothing else needs 64 bits, integers included."},
    // On a CPU.
    {FindingKind::slow_kernel, "Look for denormal numbers or scattered strides in its inputs.",
     "If its inputs hold denormal numbers that may as well be zero, in NumPy too, call "
     "torch.set_flush_denormal(True) before the first operator starts its threads. Otherwise look "
     "at the inputs' strides."},
    {FindingKind::too_many_threads,
     "Use fewer threads, unless other parts of the run have large operators: OMP_NUM_THREADS=1.",
     "Use fewer threads, unless other parts of the run have large operators: "
     "torch.set_num_threads(1), or OMP_NUM_THREADS=1."},
    {FindingKind::late_rank,
     "If the late rank has more work, share that evenly or take it out of the step; every rank "
     "must still call the same collectives. Speeding up the ranks that wait gains nothing."},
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
     "Put this code under tf.function, with jit_compile=True if it allows that and its shapes are "
     "fixed."},
    {Framework::tensorflow, FindingKind::launch_bound,
     "Put the whole step under one tf.function, with jit_compile=True if it allows that and its "
     "shapes are fixed."},
    {Framework::tensorflow, FindingKind::operator_loop,
     "Stack the inputs and do it once, or use tf.vectorized_map, if memory holds them all."},
    {Framework::tensorflow, FindingKind::small_jit,
     "In Keras, raise steps_per_execution if no callback has to see each batch. Otherwise move "
     "tf.function out to the code that makes these calls, with tf.range for a loop."},
    {Framework::tensorflow, FindingKind::fusable_chain,
     "If its shapes are fixed, put this code under tf.function(jit_compile=True), which fuses the "
     "chain into one kernel."},
    {Framework::tensorflow, FindingKind::recompiles,
     "Pass numbers that change as tensors, unless Python needs their values; give varying shapes "
     "an input_signature with None, or set reduce_retracing=True; and apply tf.function once, "
     "outside the loop, with all that changes as arguments."},
    {Framework::tensorflow, FindingKind::pageable_copies,
     "If the data comes from tf.data, end the pipeline with "
     "tf.data.experimental.prefetch_to_device. Otherwise upload less, or less often."},
    {Framework::tensorflow, FindingKind::data_loading,
     "End the tf.data pipeline with prefetch(tf.data.AUTOTUNE), give a stateless map "
     "num_parallel_calls, and cache() what fits in memory, before any shuffle or random change. "
     "If it has all that, or Keras made it from arrays, raise steps_per_execution if no callback "
     "has to see each batch."},
    {Framework::julia, FindingKind::tiny_operators, "Multiply fewer and larger matrices."},
    {Framework::julia, FindingKind::gc_pauses,
     "Allocate less: keep buffers between steps, and work in place with mul!, .= and @views where "
     "nothing needs the old values. The result of mul! must not be one of its inputs."},
    {Framework::julia, FindingKind::slow_user_code,
     "Look for globals and unstable types with @code_warntype, or do it on other threads if it "
     "shares no data with the step that runs meanwhile."},
    {Framework::julia, FindingKind::too_many_threads,
     "Use fewer threads, unless other parts of the run have large products: "
     "BLAS.set_num_threads(1)."},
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

}  // namespace gapscope::analyzers
