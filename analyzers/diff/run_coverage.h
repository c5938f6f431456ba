// How much of a run its steady state and its phases cover. Two steady states can stand for their
// runs only if both leave out about the same.
#pragma once

#include <string_view>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// With a GPU's window, `steady_ns` is for only as many steps as that has.
int64_t all_steady_ns(const Report& report);

/// 0 for a phase that the run does not have.
int64_t phase_ns(const Report& report, std::string_view phase);

/// Not in a stored summary of an earlier release.
bool phases_cover_run(const Report& report);

/// The work of a mean rank outside its steady state. A first compile is start-up, which a diff
/// leaves out on purpose. So is set-up, unless it may hold work that the other side has in its
/// steps.
int64_t left_out_ns(const Report& report, bool with_setup);

/// Whether one steady state leaves out much more than the other.
bool leave_out_unequal_parts(const Report& before, const Report& after, bool with_setup);

/// As if all of the run but its idle time were the steady state. Lines and operators are known
/// for the real one only, so this has none.
Report as_whole_run(const Report& report);

}  // namespace gapscope::analyzers
