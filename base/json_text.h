#pragma once

#include <string>
#include <string_view>

namespace gapscope::inline base {

/// Appends `text` as a JSON string.
void append_quoted(std::string& json, std::string_view text);

inline std::string json_string(std::string_view text) {
  std::string json;
  append_quoted(json, text);
  return json;
}

}  // namespace gapscope::inline base
