// Prints the pages of docs/fixes, which are installed with gapscope.
#pragma once

#include <string>
#include <vector>

namespace gapscope::cli {

/// Of time and of memory, sorted.
std::vector<std::string> finding_kinds();

/// With no kinds, lists them all.
int explain(const std::vector<std::string>& kinds);

}  // namespace gapscope::cli
