#include "trace/model/source_line.h"

#include "base/text.h"
#include "trace/secrets/secrets.h"

namespace gapscope::inline trace {

std::string quotable_source_line(std::string_view line) {
  constexpr size_t kMaxBytes = 400;
  constexpr std::string_view kBlank = " \t\r\n\f";
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(kBlank)));
  line = line.substr(0, std::min(4 * kMaxBytes, line.find_last_not_of(kBlank) + 1));
  // Before the cut, after which the rest of a key would not be known for one.
  return valid_utf8(masked(line).substr(0, kMaxBytes));
}

}  // namespace gapscope::inline trace
