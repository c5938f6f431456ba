#include "analyzers/timeline/attributes.h"

#include "base/json.h"

namespace gapscope::analyzers {

std::string text_attribute(const Trace& trace, const Event& event, std::string_view key) {
  const std::string_view text = trace.strings[trace.details[event.detail].attributes];
  const auto attributes = parse_json(text);
  const auto value = attributes.find(key);
  return value != attributes.end() && value->is_string() ? value->get<std::string>() : "";
}

}  // namespace gapscope::analyzers
