#pragma once

#include "render/document/document.h"
#include "workloads/harness/history.h"

namespace gapscope::workloads {

/// `trends` may hold those of other cases too. Only a page has room for bars.
render::Document lay_out(const Results& results, const std::vector<Trend>& trends, bool with_bars);

render::Document lay_out(const std::vector<Trend>& trends);

/// What can be run.
render::Document lay_out(const std::vector<Case>& planned);

}  // namespace gapscope::workloads
