#include "render/json/values.h"

#include <utility>

namespace gapscope::render {

Json known(int64_t value) { return value == kUnknown ? Json() : Json(value); }
Json known(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const analyzers::Ledger& ledger) {
  Json json;
  for (const analyzers::Category category : all_values<analyzers::Category>())
    json[std::string(name_of(category))] = ledger[category];
  return json;
}

Json json_of(const analyzers::SourceLocation& place) {
  return {{"file", known(place.file)},
          {"line", place.line > 0 ? Json(place.line) : Json()},
          {"function", known(place.function)},
          {"source", known(place.source)}};
}

Json joined(Json first, const Json& second) {
  first.update(second);
  return first;
}

void insert_after(Json& object, std::string_view key, const Json& more) {
  Json all;
  for (auto& [own_key, value] : object.get_ref<Json::object_t&>()) {
    all[own_key] = std::move(value);
    if (own_key == key) all.update(more);
  }
  object = std::move(all);
}

std::string printed(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace gapscope::render
