#pragma once

#include <string>

#include "analyzers/results/finding.h"
#include "trace/model/framework.h"

namespace gapscope::analyzers {

/// What to do about a finding, in the framework's own terms.
std::string advice_for(FindingKind kind, Framework framework);

}  // namespace gapscope::analyzers
