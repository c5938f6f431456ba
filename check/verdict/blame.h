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

/// The phase that grew most, if that is beyond the scatter of the rounds, and from a third to twice
/// `growth_ns`, by which the timed part of a run grew.
std::optional<PhaseGrowth> phase_that_grew(const std::vector<PhaseTimes>& base,
                                           const std::vector<PhaseTimes>& head, double growth_ns);

}  // namespace gapscope::check
