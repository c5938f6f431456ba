#pragma once

#include "render/document/document.h"

namespace gapscope::render {

/// A figure with an inline SVG drawing; empty if the plot has no bytes to show.
std::string html_memory(const MemoryPlot& plot);

}  // namespace gapscope::render
