// Step times side by side: over the values of a sweep, and over the runs of a history.
#pragma once

#include <span>

#include "analyzers/render/document.h"
#include "workloads/harness/history.h"

namespace gapscope::harness {

/// `cases` are those of one workload, in the order of their values.
Section sweep_section(std::span<const Case> cases);

Plot plot_of(const Trend& trend);
Section trend_section(const Trend& trend);

}  // namespace gapscope::harness
