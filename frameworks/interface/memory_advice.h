#pragma once

#include <string_view>

#include "base/vocabulary.h"

namespace gapscope::frameworks {

GAPSCOPE_VOCABULARY(MemoryFindingKind, kept_tensors, kept_graph, evaluation_with_gradients,
                    checkpointing, fragmentation, dataset_in_workers, outside_tensors,
                    // Only advice, for tensors with none of these faults.
                    too_large);

/// What to change in one framework's terms, as `frameworks::memory_advice` gives it.
struct MemoryAdvice {
  MemoryFindingKind kind;
  std::string_view text;
};

}  // namespace gapscope::frameworks
