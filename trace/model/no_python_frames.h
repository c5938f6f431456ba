#pragma once

#include <string_view>

namespace gapscope::inline trace {

/// How the collector's warning of that begins. A report shows it first, as little else is of use.
constexpr std::string_view kNoPythonFrames = "Python frames cannot be read";

}  // namespace gapscope::inline trace
