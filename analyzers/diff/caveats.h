#pragma once

#include "analyzers/diff/diff.h"

namespace gapscope::analyzers {

/// What makes two runs unlike beyond their programs, then each run's own warnings.
std::vector<std::string> caveats_of(const Diff& diff, const Report& before, const Report& after);

}  // namespace gapscope::analyzers
