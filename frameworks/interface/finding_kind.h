// The one table of findings. It lies here so that each framework can key its advice by it.
#pragma once

#include "base/vocabulary.h"

namespace gapscope::frameworks {

/// The names are public. Each has a file of its name in analyzers/findings/finders/.
// clang-format off
GAPSCOPE_VOCABULARY(FindingKind,
    tiny_operators,
    launch_bound,
    operator_loop,
    small_jit,
    large_pytree,
    per_parameter_optimizer,
    fusable_chain,
    graph_break,
    recompiles,
    hidden_sync,
    small_copies,
    pageable_copies,
    repeated_conversion,
    list_conversion,
    slow_user_code,
    data_loading,
    blocking_io,
    gc_pauses,
    float64,
    slow_kernel,
    too_many_threads,
    late_rank,
    idle_tensor_cores,
    memory_layout,
    manual_attention,
    dense_embedding_gradient,
    small_products,
    needless_copy,
    growing_concatenation,
    recomputed_prefix,
    unused_gradients,
    unused_graph,
    padding,
    debugging_switch);
// clang-format on

}  // namespace gapscope::frameworks
