#pragma once

#include "render/document.h"
#include "render/phrases.h"

namespace gapscope::render {

Section slow_steps_section(const analyzers::Report& report, const LocationNamer& name);

}  // namespace gapscope::render
