// The lines behind a change in time or in counts.
#pragma once

#include "check/verdict/verdict.h"

namespace gapscope::check {

/// A run's time by line, for one step or whatever else is compared.
using LineTimes = std::map<analyzers::SourceLocation, analyzers::Ledger>;

/// The few lines that grew most, from runs that are compared one by one.
std::vector<LineGrowth> lines_that_grew(const std::vector<LineTimes>& base,
                                        const std::vector<LineTimes>& head);

std::vector<CountChange> count_changes(const CountingRun& base, const CountingRun& head);

}  // namespace gapscope::check
