#pragma once

#include "analyzers/render/document.h"
#include "analyzers/render/phrases.h"

namespace gapscope {

Section slow_steps_section(const Report& report, const PlaceNamer& name);

}  // namespace gapscope
