// Samples find only a part of what recording a GPU costs. The rest is spent in the driver and in
// cold caches, and passes for the framework's overhead. The steps outside a window tell the whole.
#pragma once

#include "analyzers/ledger/charges.h"

namespace gapscope::analyzers {

/// The largest share of the overhead that is ever taken for the profiler's.
constexpr double kMostHiddenCost = 0.8;

/// Moves overhead to the profiler, evenly, until that has `all_ns`.
void charge_hidden_cost(int64_t all_ns, Charges& charges);

}  // namespace gapscope::analyzers
