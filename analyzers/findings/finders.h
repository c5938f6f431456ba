// One for each kind of finding, each in the file of its name.
#pragma once

#include "analyzers/findings/context.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {

void find_blocking_io(FindingContext& context);
void find_data_loading(FindingContext& context);
void find_float64(FindingContext& context);
void find_fusable_chains(FindingContext& context);
void find_gc_pauses(FindingContext& context);
void find_graph_breaks(FindingContext& context);
void find_hidden_syncs(FindingContext& context);
void find_large_pytrees(FindingContext& context);
void find_launch_bound(FindingContext& context);
void find_list_conversions(FindingContext& context);
void find_operator_loops(FindingContext& context);
void find_pageable_copies(FindingContext& context);
void find_per_parameter_optimizer(FindingContext& context);
void find_recompiles(FindingContext& context);
void find_repeated_conversions(FindingContext& context);
void find_slow_kernels(FindingContext& context);
void find_slow_user_code(FindingContext& context);
void find_small_copies(FindingContext& context);
void find_small_jits(FindingContext& context);
void find_tiny_operators(FindingContext& context);
void find_too_many_threads(FindingContext& context);

}  // namespace gapscope::analyzers
