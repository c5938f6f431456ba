#include "base/text.h"

#include <fmt/format.h>
#include <utf8cpp/utf8.h>

#include <iterator>

namespace gapscope::inline base {

std::string valid_utf8(std::string_view bytes) {
  std::string text(bytes);
  if (utf8::is_valid(text.begin(), text.end())) return text;
  // Some versions of the library throw on a sequence that the end cuts short.
  text.push_back(' ');
  std::string repaired;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(repaired));
  repaired.pop_back();
  return repaired;
}

std::string printable(std::string_view bytes) {
  const std::string text = valid_utf8(bytes);
  std::string shown;
  for (auto at = text.begin(); at != text.end();) {
    const auto first = at;
    const uint32_t c = utf8::unchecked::next(at);
    if (c < 0x20 || (c >= 0x7f && c < 0xa0)) {
      shown += fmt::format("\\x{:02x}", c);
    } else if ((c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069)) {
      shown += fmt::format("\\u{:04x}", c);
    } else {
      shown.append(first, at);
    }
  }
  return shown;
}

}  // namespace gapscope::inline base
