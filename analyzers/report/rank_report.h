// Turns the analysis of a rank into the plain values of results/. Each rank is analysed alone, on a
// thread of its own: its ledger, then one part of the report from each other file of this folder,
// and its findings. The reports are merged in the ranks' order, so the result does not depend on
// the number of threads.
#pragma once

#include "analyzers/results/report.h"
#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// What the report says of these ranks, without what holds for the whole trace.
Report analyze_ranks(const Timeline& timeline, std::vector<Steps> ranks);

}  // namespace gapscope::analyzers
