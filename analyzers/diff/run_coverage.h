// How much of a run its steady state and its phases cover. Two steady states can stand for their
// runs only if both leave out about the same.
#pragma once

#include <string_view>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// 0 for a phase that the run does not have.
int64_t phase_ns(const Report& report, std::string_view phase);

/// Not in a stored summary of an earlier release.
bool phases_cover_run(const Report& report);

/// Whether one steady state leaves out much more than the other. Set-up counts only
/// `with_setup`, where it may hold work that the other side has in its steps.
bool leave_out_unequal_parts(const Report& before, const Report& after, bool with_setup);

/// As if all of the run but its idle time were the steady state. Lines and operators are known
/// for the real one only, so this has none.
Report as_whole_run(const Report& report);

}  // namespace gapscope::analyzers
