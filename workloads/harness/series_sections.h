// Step times side by side: over the values of a sweep, and over the runs of a history.
#pragma once

#include <span>

#include "render/document/document.h"
#include "workloads/harness/history.h"

namespace gapscope::workloads {

/// `cases` are those of one workload, in the order of their values.
render::Section sweep_section(std::span<const Case> cases);

render::Plot plot_of(const Trend& trend);
render::Section trend_section(const Trend& trend);

}  // namespace gapscope::workloads
