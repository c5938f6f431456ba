#include <array>

#include "frameworks/pytorch/pytorch.h"

namespace gapscope::frameworks {

std::span<const MemoryAdvice> Pytorch::memory_advice(std::string_view allocator) const {
  using enum MemoryFindingKind;
  static constexpr auto kTable = std::to_array<MemoryAdvice>({
      {kept_tensors,
       "Find the list, hook or sum that holds on to them. A result that needs gradients also holds "
       "all that it was computed from, so keep its .item() or .detach(), and detach a state that "
       "is carried from step to step. A slice holds its whole tensor, so keep its .clone()."},
      {kept_graph,
       "Something keeps a result with its graph, as total += loss or losses.append(loss) does. "
       "Keep "
       "loss.detach() or loss.item() instead, and detach a state that is carried from step to "
       "step."},
      {evaluation_with_gradients,
       "If no backward pass follows, run it under torch.no_grad(); model.eval() alone leaves "
       "gradients on."},
      {checkpointing,
       "Call the repeated blocks through torch.utils.checkpoint.checkpoint(block, x, "
       "use_reentrant=False), or gradient_checkpointing_enable() on a Hugging Face model. That "
       "costs about one more forward pass. A smaller batch with accumulated gradients does too."},
      {fragmentation,
       "Start the program with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or give the "
       "batches fewer different shapes."},
      {dataset_in_workers,
       "Keep the dataset's rows in a few NumPy arrays, tensors or Arrow tables, and not in lists "
       "or "
       "dictionaries of Python objects; or lower num_workers."},
      {too_large,
       "Make the batch or the model smaller, use a 16-bit type, or del what is no longer needed."},
  });
  if (allocator != "torch") return {};
  return kTable;
}

}  // namespace gapscope::frameworks
