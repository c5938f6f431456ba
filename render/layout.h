#pragma once

#include "analyzers/results/report.h"
#include "render/document.h"

namespace gapscope::render {

/// Chooses what of a report people see, and in which order. JSON has all of it.
Document lay_out(const analyzers::Report& report, std::string_view trace_name);

}  // namespace gapscope::render
