// Finds what a run does apart from its main loop and its start-up.
#pragma once

#include <functional>

#include "analyzers/regression/measurements.h"
#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// Is shown the ranks of each further loop whose steps are marked.
using LoopVisitor = std::function<void(const Timeline&, const std::vector<Steps>&)>;

/// `ranks` have the main loop's steps. The command ended at `end_ns`.
OtherWork other_work_of(const Timeline& timeline, const std::vector<Steps>& ranks, int64_t end_ns,
                        const LoopVisitor& visit = {});

}  // namespace gapscope::analyzers
