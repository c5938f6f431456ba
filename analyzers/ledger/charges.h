#pragma once

#include "analyzers/results/category.h"
#include "analyzers/timeline/cause.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// The ledger at its finest: every other split is a sum over these.
struct Charges {
  FlatMap<Cause, int64_t> ns;
  /// The part of the time that fell outside the recording windows, and so has no operators.
  Ledger outside_windows;
  /// How much of the time was divided by samples, and by how many.
  int64_t sampled_ns = 0;
  int64_t samples = 0;
  /// How much was divided by rules of thumb, for want of samples.
  int64_t guessed_ns = 0;

  void add(const Cause& cause, int64_t amount_ns) {
    if (amount_ns > 0) ns[cause] += amount_ns;
  }
};

}  // namespace gapscope::analyzers
