// Numbers in text, read exactly: a double cannot hold a timestamp to the nanosecond.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gapscope::formats {

/// A decimal number times 10^`shift`, rounded to the nearest integer and saturated at the ends of
/// int64_t. Empty if the text, blanks aside, is not a number.
std::optional<int64_t> parse_scaled(std::string_view text, int shift);

inline std::optional<int64_t> parse_integer(std::string_view text) { return parse_scaled(text, 0); }

/// The digits that follow `key`, as in "size:128 dest:0".
std::optional<int64_t> number_after(std::string_view text, std::string_view key);

}  // namespace gapscope::formats
