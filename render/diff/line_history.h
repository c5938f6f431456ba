#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "analyzers/results/source_location.h"

namespace gapscope::render {

/// The notes under the row of a line that was moved or edited.
inline std::vector<std::string> line_history(const analyzers::SourceLocation& before,
                                             const analyzers::SourceLocation& after) {
  if (!before.known() || !after.known()) return {};
  if (!before.source.empty() && !after.source.empty() && before.source != after.source)
    return {fmt::format("Was line {}: {}", before.line, before.source)};
  if (before.line != after.line) return {fmt::format("Was line {}.", before.line)};
  return {};
}

}  // namespace gapscope::render
