// The recorder keeps a stall in the trace's metadata, in the form of a stored summary.
#pragma once

#include "analyzers/results/stall.h"

namespace gapscope::analyzers {

constexpr const char* kStallKey = "stall";

std::string stored_form(const std::vector<StalledProcess>& processes);

/// Empty if there is none, or it is damaged.
std::vector<StalledProcess> stalled_processes_of(const Trace& trace);

}  // namespace gapscope::analyzers
