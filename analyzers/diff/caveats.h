#pragma once

#include "analyzers/diff/diff.h"

namespace gapscope::analyzers {

/// What makes two runs unlike beyond their programs, then each run's own warnings.
/// `why_unlike` is the reason why their steps are unlike, if they are.
std::vector<std::string> caveats_of(const Diff& diff, const Report& before, const Report& after,
                                    std::string_view why_unlike);

}  // namespace gapscope::analyzers
