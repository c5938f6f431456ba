// The values that every JSON output spells the same way.
#pragma once

#include <nlohmann/json.hpp>

#include "analyzers/results/report.h"

namespace gapscope::render {

using Json = nlohmann::ordered_json;

inline Json known(int64_t value) { return value == kUnknown ? Json() : Json(value); }
inline Json known(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline Json json_of(const analyzers::Ledger& ledger) {
  Json json;
  for (const analyzers::Category category : all_values<analyzers::Category>())
    json[std::string(name_of(category))] = ledger[category];
  return json;
}

inline Json json_of(const analyzers::StepStats& steps) {
  return {{"count", steps.count},
          {"median_ns", steps.median_ns},
          {"source", name_of(steps.source)},
          {"estimated", steps.estimated}};
}

inline Json json_of(const analyzers::SourceLocation& place) {
  return {{"file", known(place.file)},
          {"line", place.line > 0 ? Json(place.line) : Json()},
          {"function", known(place.function)},
          {"source", known(place.source)}};
}

inline Json joined(Json first, const Json& second) {
  first.update(second);
  return first;
}

/// As ASCII, so that no name can reach a terminal as a control character.
inline std::string printed(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace gapscope::render
