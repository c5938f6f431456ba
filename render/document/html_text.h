#pragma once

#include <string>

#include "base/text.h"

namespace gapscope::render {

/// `raw` as text in an element or an attribute, where it cannot become markup.
inline std::string html_text(std::string_view raw) {
  std::string out;
  for (const char c : printable(raw)) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      out += c;
    } else {
      out += "&#" + std::to_string(static_cast<int>(c)) + ";";
    }
  }
  return out;
}

}  // namespace gapscope::render
