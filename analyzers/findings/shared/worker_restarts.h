// What it costs to start a loader's workers anew for each epoch.
//
// The requests for a batch in the middle of an epoch show what each would take with workers that
// are kept, and the steps between them what a step would. All loading beyond that goes, but for
// the making of each epoch's first batch, and so does what the first steps take longer.
//
//   | start workers | first request | slow step | request | step | ... | last request: join |
//     goes            partly goes     partly goes                        goes
#pragma once

#include <optional>

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// Its times are of `what_if.range()`.
struct WorkerRestarts {
  int64_t count = 0;
  /// Of each loop whose loader restarts, its requests for a batch; the costliest loop first.
  std::vector<std::vector<EventIndex>> loops;
  int64_t starting_ns = 0;
  int64_t first_batches_ns = 0;
  int64_t ending_ns = 0;
  int64_t slower_steps_ns = 0;

  [[nodiscard]] int64_t loading_ns() const { return starting_ns + first_batches_ns + ending_ns; }
};

/// Nothing unless some loop has had new workers twice. `loading_ns` is all that the ledger has.
std::optional<WorkerRestarts> worker_restarts(const FindingContext& context, int64_t loading_ns);

}  // namespace gapscope::analyzers
