// The chains of pointwise operators and reductions that a compiler would fuse, and what each spends
// on intermediates. docs/findings.md states the model.
#pragma once

#include "analyzers/operations/operations.h"
#include "base/estimate.h"

namespace gapscope::analyzers {

struct Chain {
  /// In order; at least two.
  std::vector<OperationIndex> members;
  /// For each member, the time that fusing would take off its kernels.
  std::vector<Estimate> saved_ns;
  /// Read and written by the members, and by the one kernel that would replace them. Both are 0
  /// where the chain is inferred from order alone.
  double eager_bytes = 0;
  double fused_bytes = 0;
  /// How many members' outputs would never reach memory.
  size_t intermediates = 0;
};

std::vector<Chain> find_chains(const Rank& rank, const Operations& operations);

}  // namespace gapscope::analyzers
