#pragma once

#include "analyzers/efficiency/kernel_costs.h"
#include "analyzers/ledger/charges.h"
#include "analyzers/operations/chains.h"
#include "analyzers/results/finding.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// What the rest of the analysis knows of one rank.
struct RankAnalysis {
  const Rank& rank;
  const Operations& operations;
  std::span<const Chain> chains;
  const Charges& charges;
  const Compiles& compiles;
  std::span<const Wait> waits;
  /// What the host did while the device had nothing queued.
  const Ledger& starved;
  const KernelCosts& costs;
};

}  // namespace gapscope::analyzers
