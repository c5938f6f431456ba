// Puts a report together: the verdict, then whatever each row of the table in sections/sections.h
// has to say. Nothing here knows what a section is about.
#pragma once

#include <string>
#include <string_view>

#include "analyzers/results/report.h"
#include "render/document/document.h"

namespace gapscope::render {

/// What of a report people see.
Document lay_out(const analyzers::Report& report, std::string_view trace_name);

/// All of it.
std::string to_json(const analyzers::Report& report);

}  // namespace gapscope::render
