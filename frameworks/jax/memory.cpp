#include <array>

#include "frameworks/jax/jax.h"

namespace gapscope::frameworks {

std::span<const MemoryAdvice> Jax::memory_advice(std::string_view allocator) const {
  using enum MemoryFindingKind;
  static constexpr auto kTable = std::to_array<MemoryAdvice>({
      {kept_tensors,
       "Find the list or dictionary that holds on to these arrays. Keep only what is needed of "
       "them, as a float() or through jax.device_get."},
      {too_large,
       "Make the batch smaller, donate the arguments that a jitted step replaces, or recompute "
       "activations with jax.checkpoint."},
  });
  if (allocator != "jax") return {};
  return kTable;
}

}  // namespace gapscope::frameworks
