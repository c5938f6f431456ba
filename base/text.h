// Text from programs and files, made safe to store and to show.
#pragma once

#include <string>
#include <string_view>

namespace gapscope::inline base {

/// `bytes` with each invalid sequence replaced by U+FFFD. Every string in a Trace is valid UTF-8.
std::string valid_utf8(std::string_view bytes);

/// One line that cannot steer a terminal: control and direction characters become \x1b or \u202e.
std::string printable(std::string_view bytes);

}  // namespace gapscope::inline base
