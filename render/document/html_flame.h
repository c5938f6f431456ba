#pragma once

#include <string>

#include "analyzers/results/call_tree.h"

namespace gapscope::render {

/// A figure with the root at the top, and a key to its colours; empty if the tree has no time.
std::string html_flame(const analyzers::CallTree& tree);

}  // namespace gapscope::render
