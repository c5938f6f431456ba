#pragma once

#include "analyzers/diff/diff.h"

namespace gapscope::analyzers {

/// Over the whole run of a mean rank, with what does most to explain its difference first. Empty
/// unless the phases of both cover their runs.
std::vector<PhaseChange> phase_changes(const Report& before, const Report& after);

}  // namespace gapscope::analyzers
