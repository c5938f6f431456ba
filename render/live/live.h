// What `gapscope top` shows of the last seconds of a run: the report's main tables, cut to fit a
// terminal of any size, or one line for a log.
#pragma once

#include <span>
#include <string>

#include "analyzers/results/report.h"

namespace gapscope::render {

/// Of the latest steps; 0 if they have stopped, or none is known.
double steps_per_second(const analyzers::Report& report);

struct ScreenSize {
  size_t columns = 0;
  size_t rows = 0;
};

/// At most `size.rows` lines; one that is too wide is the screen's to cut. `rates` are the steps a
/// second at each look so far.
std::string live_screen(const analyzers::Report& report, std::span<const double> rates,
                        ScreenSize size);

std::string live_line(const analyzers::Report& report);

}  // namespace gapscope::render
