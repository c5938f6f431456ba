#pragma once

#include "render/sections/sections.h"

namespace gapscope::render {

/// "Stalled for 12 s: ...", or empty.
std::string stall_phrase(const ReportContext& context);

/// The stall alone, for a job that still hangs. Empty if there is none.
std::string stall_notice(std::vector<analyzers::StalledProcess> processes, bool colour);

}  // namespace gapscope::render
