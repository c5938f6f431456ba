// Finds what a run does apart from its main loop and its start-up.
#pragma once

#include <functional>
#include <vector>

#include "analyzers/steps/steps.h"
#include "check/measure/measurements.h"

namespace gapscope::check {

/// Is shown the ranks of each further loop whose steps are marked.
using LoopVisitor =
    std::function<void(const analyzers::Timeline&, const std::vector<analyzers::Steps>&)>;

/// `ranks` have the main loop's steps. The command ended at `end_ns`.
OutsideMainLoop outside_main_loop_of(const analyzers::Timeline& timeline,
                                     const std::vector<analyzers::Steps>& ranks, int64_t end_ns,
                                     const LoopVisitor& visit = {});

}  // namespace gapscope::check
