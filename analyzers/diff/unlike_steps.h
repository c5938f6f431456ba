// Whether a step means the same in two runs. Names and line numbers change from one version of a
// program to the next, and so does the number of steps, so none of these decides alone.
#pragma once

#include <string>
#include <string_view>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

int64_t mean_step_ns(const Report& report);

/// Why steps of these kinds cannot be the same work, as a clause; empty if they can. `first` and
/// `second` name the sides, as "before" does. Only the units, sources and batches are read.
std::string why_kinds_differ(const StepStats& one, const StepStats& other, std::string_view first,
                             std::string_view second);

struct UnlikeSteps {
  std::string reason;  // a clause; empty if the steps can be compared
  bool are_of_different_loops = false;
};

/// Both reports have steps.
UnlikeSteps find_unlike_steps(const Report& before, const Report& after);

}  // namespace gapscope::analyzers
