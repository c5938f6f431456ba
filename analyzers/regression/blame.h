// The lines behind a change in time or in counts.
#pragma once

#include "analyzers/regression/verdict.h"

namespace gapscope::analyzers {

/// A run's time by line, for one step or whatever else is compared.
using LineTimes = std::map<SourceLocation, Ledger>;

/// The few lines that grew most, from runs that are compared one by one.
std::vector<LineGrowth> lines_that_grew(const std::vector<LineTimes>& base,
                                        const std::vector<LineTimes>& head);

std::vector<CountChange> count_changes(const Survey& base, const Survey& head);

}  // namespace gapscope::analyzers
