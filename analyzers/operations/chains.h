// The chains of pointwise operators and reductions that a compiler would fuse, and what each spends
// on intermediates. docs/findings.md states the model.
//
// Two such operations are joined if one reads all that the other writes, with nothing unfusable on
// any way between them. Without tensor edges, neighbours are joined if their shapes agree. The time
// saved follows from the bytes that no longer move, at the bandwidth that plain operators achieved.
// For y = relu(x * 2 + 1) on a tensor of 4 MB:
//
//   eager   x -> mul -> t1 -> add -> t2 -> relu -> y    12 MB read, 12 MB written
//   fused   x -> [ mul, add, relu ] ------------> y     4 MB read, 4 MB written
//
// So up to two thirds of the three kernels' time is spent on the intermediates t1 and t2.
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
