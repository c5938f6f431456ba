#pragma once

#include <string>

#include "render/document/document.h"

namespace gapscope::render {

/// Empty without points or a peak.
std::string html_roofline(const RooflinePlot& plot);

}  // namespace gapscope::render
