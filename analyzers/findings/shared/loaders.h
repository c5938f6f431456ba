// What the trace shows of the data loader that the steps wait for longest.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

struct Loader {
  /// Whose loader it is, whichever framework computes; null if none knows it.
  const frameworks::Framework* owner = nullptr;
  frameworks::LoaderUse use;
  LineKey made_at;
};

Loader loader_of(const FindingContext& context);

/// Likewise of the loader behind these requests for a batch.
Loader loader_behind(const FindingContext& context, std::span<const EventIndex> requests);

/// The processes that load data for the rank, at any time.
std::vector<ProcessId> workers_of(const FindingContext& context);

}  // namespace gapscope::analyzers
