// What a report says of its ranks and of their communication.
#pragma once

#include "analyzers/results/report.h"
#include "render/document.h"

namespace gapscope::render {

Section communication_section(const analyzers::Report& report);
Section ranks_section(const analyzers::Report& report);

}  // namespace gapscope::render
