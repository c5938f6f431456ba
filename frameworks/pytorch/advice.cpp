#include <array>

#include "base/strings.h"
#include "frameworks/pytorch/pytorch.h"

namespace gapscope::frameworks {
namespace {

constexpr auto kAdvice = std::to_array<Advice>({
    {FindingKind::tiny_operators, "Wrap this code in torch.compile."},
    {FindingKind::tiny_operators,
     "Wrap this code in torch.compile, and take its gradients with torch.func.grad, since "
     "torch.autograd.grad would break the graph. That needs a function with no side effects.",
     Situation::returns_gradients},
    {FindingKind::launch_bound,
     "If shapes and control flow are fixed, use torch.compile(mode=\"reduce-overhead\"), or "
     "capture the step with torch.cuda.graph. Either overwrites its results in the next step."},
    {FindingKind::launch_bound,
     "Pass cache_implementation=\"static\" to generate(), which then compiles the decoding into a "
     "CUDA graph. The first call takes long, and a new batch size or a longer cache compiles "
     "again.",
     Situation::in_model_library},
    {FindingKind::launch_bound,
     "Give TrainingArguments torch_compile_mode=\"reduce-overhead\", and pad the batches to few "
     "shapes, since each gets a CUDA graph of its own.",
     Situation::in_library_trainer},
    {FindingKind::operator_loop,
     "Do it once over a leading axis for the rounds (gather, bmm, broadcasting) or with "
     "torch.vmap, if memory holds them all and no operator mixes the rows of a batch."},
    {FindingKind::operator_loop,
     "Read all the values at once with .tolist(), if the loop does not change the tensor.",
     Situation::only_reads},
    {FindingKind::operator_loop,
     "Put the tensors in lists once, and hand those to the torch._foreach_ operators: "
     "_foreach_lerp_(targets, sources, tau) for a moving average, _foreach_add_(parameters, "
     "gradients, alpha=-rate) for a step, _foreach_norm for norms. Update floating-point tensors "
     "only, under torch.no_grad(), and gather gradients anew in each step.",
     Situation::over_parameters},
    {FindingKind::small_jit, "Move torch.compile out to the function that makes these calls."},
    {FindingKind::per_parameter_optimizer,
     "If the optimizer's constructor has a fused or foreach option, turn one on; fused needs dense "
     "floating-point parameters. Otherwise write its step with the torch._foreach_ operators."},
    {FindingKind::fusable_chain,
     "Wrap this code in torch.compile, which fuses the chain into one kernel."},
    {FindingKind::graph_break,
     "Move this out of the compiled function, or express it with tensors: torch.cond, or "
     "torch.where if both sides stay finite. fullgraph=True makes any further break an error."},
    {FindingKind::recompiles,
     "Pass numbers that change as tensors, unless they set a shape or a branch. Mark varying "
     "shapes with torch._dynamo.mark_dynamic, or pad them to a few sizes and mask the padding."},
    {FindingKind::hidden_sync,
     "Keep the value on the device, unless Python needs it at once: sum detached tensors in place "
     "of .item(), and use torch.where in place of masks and branches if both sides stay finite."},
    {FindingKind::hidden_sync,
     "It uploads a value. Make that on the device, or upload it once if it does not change. "
     "Otherwise pin it, use non_blocking=True for the upload alone, and do not write to the source "
     "until the copy has ended.",
     Situation::upload},
    {FindingKind::small_copies,
     "If no value is needed before the next is made, stack them and move them in one .to() or "
     ".tolist(). Create constants on the device once."},
    {FindingKind::pageable_copies,
     "Keep the data in a pinned tensor that is made once. Use non_blocking=True for the upload "
     "alone, and do not write to the source until the copy has ended."},
    {FindingKind::pageable_copies,
     "Download less, by reducing or slicing on the device first, or download into a pinned buffer "
     "that is made once, with buffer.copy_(result). Still wait for the copy before reading the "
     "buffer, and copy out what must outlast the next download.",
     Situation::download},
    {FindingKind::pageable_copies,
     "If these are the DataLoader's tensors, give it pin_memory=True; otherwise keep them in a "
     "pinned tensor that is made once. Use non_blocking=True for the upload alone, and do not "
     "write to the source until the copy has ended.",
     Situation::beside_loader},
    {FindingKind::pageable_copies,
     "The DataLoader pins its batches already, but not these data: make them in its dataset or "
     "collate_fn, as tensors in a tuple, list or dict, or keep them in a pinned tensor. Use "
     "non_blocking=True for the upload alone, and do not write to the source until the copy has "
     "ended.",
     Situation::beside_pinning_loader},
    {FindingKind::repeated_conversion,
     "Call .to() once before the loop and keep the result, if nothing writes to either between "
     "steps and the source is not trained."},
    {FindingKind::list_conversion,
     "Keep the data in one NumPy array, or np.stack the rows, and use "
     "torch.from_numpy(array).to(dtype) with the dtype that it has now: from_numpy alone keeps the "
     "array's type, often float64. The tensor may share the array's memory, so write to neither "
     "while the other is in use."},
    {FindingKind::list_conversion,
     "Keep the data in one NumPy array, or np.stack the rows, and use "
     "torch.from_numpy(array).to(torch.{}): from_numpy alone keeps the array's type, often "
     "float64. The tensor may share the array's memory, so write to neither while the other is in "
     "use.",
     Situation::known_type},
    {FindingKind::list_conversion,
     "Keep the data in a tensor, or take .detach().cpu().numpy() in place of a list. On a CPU, "
     "that array shares the tensor's memory, and changes with it.",
     Situation::only_reads},
    {FindingKind::float64,
     "Use float32 if its precision is enough. NumPy arrays are float64 unless told "
     "otherwise, and promote what they meet."},
    {FindingKind::slow_kernel,
     "If its inputs hold denormal numbers that may as well be zero, in NumPy too, call "
     "torch.set_flush_denormal(True) before the first operator starts its threads. Otherwise look "
     "at the inputs' strides."},
    {FindingKind::too_many_threads,
     "Use fewer threads, unless other parts of the run have large operators: "
     "torch.set_num_threads(1), or OMP_NUM_THREADS=1."},
    {FindingKind::idle_tensor_cores,
     "Call torch.set_float32_matmul_precision(\"high\") and leave torch.backends.cudnn.allow_tf32 "
     "on, if 10 bits of "
     "mantissa are enough for products. torch.autocast with bfloat16 gains more, and rounds more."},
    {FindingKind::idle_tensor_cores,
     "Run the model under torch.autocast, if 16 bits are enough for products. With float16, "
     "training also needs a GradScaler.",
     Situation::needs_half},
    {FindingKind::memory_layout,
     "Convert the model and its input with .to(memory_format=torch.channels_last), or "
     "channels_last_3d for Conv3d; Conv1d has no such layout. A .view() that flattens a "
     "convolution's result must then be .reshape()."},
    {FindingKind::manual_attention,
     "Use F.scaled_dot_product_attention on tensors of four axes, if the softmax is over the last, "
     "with is_causal=True for a causal mask. In a boolean attn_mask, True means attend. It does "
     "not return the weights, and its dropout_p ignores eval()."},
    {FindingKind::manual_attention,
     "Call the MultiheadAttention with need_weights=False, if the weights are not used: it then "
     "runs scaled_dot_product_attention.",
     Situation::in_attention_module},
    {FindingKind::manual_attention,
     "Load the model with attn_implementation=\"sdpa\", for scaled_dot_product_attention, unless "
     "you need output_attentions.",
     Situation::in_model_library},
    {FindingKind::small_products,
     "Stack the inputs and call the model once for 32 or more, if none depends on an earlier "
     "result or has to be answered at once."},
    {FindingKind::needless_copy,
     "Write into the tensor in place, as with tensor[index] = value, if nothing needs the old "
     "contents. For a sliding "
     "window, keep a position in a ring buffer."},
    {FindingKind::growing_concatenation,
     "Append the pieces to a list, and torch.cat them once at the end."},
    {FindingKind::growing_concatenation,
     "Preallocate the whole tensor, write each piece into its place, and read a slice of it. "
     "Gradients cannot pass through such writes to earlier slices.",
     Situation::read_meanwhile},
    {FindingKind::growing_concatenation,
     "Preallocate the key-value cache, with cache_implementation=\"static\". Attention then covers "
     "its whole length, so keep that tight.",
     Situation::in_model_library},
    {FindingKind::recomputed_prefix,
     "Keep each layer's keys and values in a KV cache, or a recurrent model's state, and pass only "
     "the new position. "
     "Earlier positions must not depend on later ones. A lone query needs is_causal=False."},
    {FindingKind::recomputed_prefix,
     "Use the KV cache: pass use_cache=True, and in a loop of your own hand past_key_values back "
     "with only the new token.",
     Situation::in_model_library},
    {FindingKind::unused_gradients,
     "If the model that this line calls is meant to stay as it is, freeze its untrained part with "
     "requires_grad_(False), just before the optimizer is made. If not, give it to the optimizer."},
    {FindingKind::unused_graph,
     "Run this under torch.no_grad(), if no gradient is ever taken through its results."},
});

/// Those of loaders, optimizers and embeddings come with their advice.
constexpr auto kRemedies = std::to_array<Advice>({
    {FindingKind::tiny_operators, "torch.compile"},
    {FindingKind::fusable_chain, "torch.compile"},
    {FindingKind::small_jit, "torch.compile"},
    {FindingKind::launch_bound, "torch.compile(mode=\"reduce-overhead\")"},
    {FindingKind::pageable_copies, "pin_memory=True", Situation::beside_loader},
    {FindingKind::memory_layout, "channels_last"},
    {FindingKind::unused_gradients, "requires_grad_(False)"},
    {FindingKind::unused_graph, "torch.no_grad()"},
    {FindingKind::debugging_switch, "turn it off"},
    {FindingKind::too_many_threads, "torch.set_num_threads(1)"},
    {FindingKind::idle_tensor_cores, "torch.set_float32_matmul_precision(\"high\")"},
    {FindingKind::idle_tensor_cores, "torch.autocast", Situation::needs_half},
});

}  // namespace

std::span<const Advice> Pytorch::advice() const { return kAdvice; }

std::span<const Advice> Pytorch::remedies() const { return kRemedies; }

Situation Pytorch::situation_under(FindingKind kind, std::string_view file,
                                   std::string_view function) const {
  if (kind == FindingKind::manual_attention && function == "multi_head_attention_forward")
    return Situation::in_attention_module;
  if (kind == FindingKind::launch_bound) {
    if (file.ends_with("transformers/generation/utils.py")) return Situation::in_model_library;
    return file.ends_with("transformers/trainer.py") ? Situation::in_library_trainer
                                                     : Situation::usual;
  }
  const bool is_in_library =
      kind == FindingKind::manual_attention        ? function == "eager_attention_forward"
      : kind == FindingKind::growing_concatenation ? file.ends_with("transformers/cache_utils.py")
                                                   : contains(file, "transformers/models/");
  return is_in_library ? Situation::in_model_library : Situation::usual;
}

}  // namespace gapscope::frameworks
