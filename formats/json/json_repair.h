// Mends the JSON that profilers get wrong, since they print names and numbers unescaped.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace gapscope::formats {

struct RepairedJson {
  std::string text;
  size_t source_size = 0;  // how much of the source it stands for
  bool ran_out = false;    // the source ended inside the value
  std::set<std::string_view> warnings;
};

/// Rewrites the value at the start of `source`. Faults of other kinds are left for the parser.
RepairedJson repair_json_value(std::string_view source);

}  // namespace gapscope::formats
