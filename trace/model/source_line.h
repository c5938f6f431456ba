#pragma once

#include <string>
#include <string_view>

namespace gapscope::inline trace {

/// A line of source as a Frame keeps it: trimmed, bounded in length and valid.
std::string quotable_source_line(std::string_view line);

}  // namespace gapscope::inline trace
