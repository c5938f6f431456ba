#include "trace/model/attributes.h"

#include <set>

#include "base/json.h"

namespace gapscope::inline trace {
namespace {

nlohmann::json attribute(const Trace& trace, DetailId detail, std::string_view key) {
  const StringId text = trace.details[detail].attributes;
  if (!is_set(text)) return {};
  nlohmann::json attributes = parse_json(trace.strings[text]);
  const auto value = attributes.find(key);
  return value != attributes.end() ? std::move(*value) : nlohmann::json();
}

}  // namespace

std::string text_attribute(const Trace& trace, const Event& event, std::string_view key) {
  const nlohmann::json value = attribute(trace, event.detail, key);
  return value.is_string() ? value.get<std::string>() : "";
}

std::optional<int64_t> integer_attribute(const Trace& trace, DetailId detail,
                                         std::string_view key) {
  const nlohmann::json value = attribute(trace, detail, key);
  return value.is_number_integer() ? std::optional(value.get<int64_t>()) : std::nullopt;
}

std::optional<int64_t> common_attribute(const Trace& trace, std::span<const Event> events,
                                        std::string_view key) {
  std::set<DetailId> details;
  for (const Event& event : events) details.insert(event.detail);
  std::set<std::optional<int64_t>> values;
  for (const DetailId detail : details) values.insert(integer_attribute(trace, detail, key));
  return values.size() == 1 ? *values.begin() : std::nullopt;
}

}  // namespace gapscope::inline trace
