#pragma once

#include "analyzers/ledger/charges.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Sums charges by category, activity, line and operator. Time outside the recording windows is
/// shared among the operators as the time of its category is inside them.
Breakdown break_down(const Trace& trace, const Charges& charges);

}  // namespace gapscope::analyzers
