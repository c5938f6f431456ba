#pragma once

#include "base/vocabulary.h"

namespace gapscope::inline trace {

/// What a block of memory is for, by where it was allocated. `activations` were made while a graph
/// for a backward pass was being built, and `evaluation_activations` likewise by a model in
/// evaluation mode. `temporaries` are those of a pass without gradients, or of a compiled program.
GAPSCOPE_VOCABULARY(MemoryUse, other, parameters, gradients, optimizer_state, activations,
                    evaluation_activations, temporaries);

constexpr bool is_activation(MemoryUse use) {
  return use == MemoryUse::activations || use == MemoryUse::evaluation_activations;
}

}  // namespace gapscope::inline trace
