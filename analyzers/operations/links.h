// Ties the sampled operations to each other: by the tensors that they pass on, and by the graph for
// gradients.
#pragma once

#include <span>
#include <vector>

#include "analyzers/operations/operations.h"

namespace gapscope::analyzers {

/// Fills in `inputs`, `consumers` and `has_edges`.
void link_by_tensors(const Trace& trace, Operations& operations);

/// Fills in `forward`, `extends_graph` and `has_backward`.
void pair_with_forward(std::vector<Operation>& all);

/// Whether `later` needs the result of `earlier`.
bool builds_on(std::span<const Operation> ops, OperationIndex later, OperationIndex earlier);

}  // namespace gapscope::analyzers
