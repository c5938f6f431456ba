// What can still be decided when no more runs will come. The worst regressions leave the least time
// for runs, and need the fewest.
#pragma once

#include "check/verdict/verdict.h"

namespace gapscope::check {

struct Tolerance {
  double threshold = 0;
  /// How many times slower this machine may be than the one that the base ran on.
  double machine_factor = 1;
};

/// A regression, if the head's `run` had taken too long already when it was cut off. The head may
/// lack a counting run.
std::optional<Verdict> judge_unfinished(const Measurements& base, const Measurements& head,
                                        const UnfinishedRun& run, Tolerance tolerance);

/// A regression, if the runs are too few or scatter too much for an interval, but leave no doubt.
std::optional<Verdict> judge_few_runs(const Measurements& base, const Measurements& head,
                                      Pairing pairing, const CheckRules& rules,
                                      Tolerance tolerance);

}  // namespace gapscope::check
