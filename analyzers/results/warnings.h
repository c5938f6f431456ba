#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Below this share of the steady state, a doubt is not worth the reader's time.
constexpr double kNotableShare = 0.1;

/// What a reader must know before trusting the report.
std::vector<std::string> warnings_of(const Report& report);

}  // namespace gapscope::analyzers
