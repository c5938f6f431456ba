// What the trace shows of the data loader that the steps wait for longest.
#pragma once

#include "analyzers/findings/context.h"

namespace gapscope::analyzers {

/// What is empty, the trace does not tell.
struct LoaderUse {
  /// It is PyTorch's DataLoader, whichever framework computes.
  bool is_pytorchs = false;
  std::optional<bool> has_workers;
  /// How many are alive at once.
  std::optional<int64_t> workers;
  std::optional<int64_t> cores;
  std::optional<bool> is_iterable;
  std::optional<bool> pins_memory;
  std::optional<bool> keeps_workers;
  /// Of the time in its batches, the share in those for which workers were started or ended.
  double at_restarts = 0;
};

LoaderUse loader_of(const FindingContext& context);

}  // namespace gapscope::analyzers
