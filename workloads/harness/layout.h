#pragma once

#include "analyzers/render/document.h"
#include "workloads/harness/history.h"

namespace gapscope::harness {

/// `trends` may hold those of other cases too. Only a page has room for bars.
Document lay_out(const Results& results, const std::vector<Trend>& trends, bool with_bars);

Document lay_out(const std::vector<Trend>& trends);

/// What can be run.
Document lay_out(const std::vector<Case>& planned);

}  // namespace gapscope::harness
