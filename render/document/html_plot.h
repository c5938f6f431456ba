#pragma once

#include "render/document/document.h"

namespace gapscope::render {

/// A figure with an inline SVG drawing; empty if the plot has no point.
std::string to_html(const Plot& plot);

/// 0xRRGGBB, for light and for dark paper.
uint32_t series_colour(size_t series);

/// A coloured square and its name, for a legend. `colour` is 0xRRGGBB.
std::string legend_entry(uint32_t colour, std::string_view name);

}  // namespace gapscope::render
