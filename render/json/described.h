// A result as JSON, by the list of its fields and their marks (analyzers/results/fields.h).
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"
#include "render/json/values.h"

namespace gapscope::render {

inline std::string_view reported_key(std::string_view /*stored*/, analyzers::ReportedAs mark) {
  return mark.key;
}
std::string_view reported_key(std::string_view stored, auto /*other mark*/) { return stored; }

inline std::string key_text(const std::string& key) { return key; }
inline std::string key_text(int64_t key) { return std::to_string(key); }
std::string key_text(Vocabulary auto key) { return std::string(name_of(key)); }

/// A described type and a map become objects, and a value of a vocabulary its name.
template <typename Value>
Json json_of(const Value& value) {
  using analyzers::kIsA;
  using analyzers::kIsAmong;
  Json json = Json::object();
  if constexpr (analyzers::Described<Value>) {
    analyzers::for_each_field<Value>(
        [&]<typename... Marks>(std::string_view key, auto member, Marks... marks) {
          (..., (key = reported_key(key, marks)));
          if constexpr (kIsAmong<analyzers::Flattened, Marks...>) {
            json.update(json_of(value.*member));
          } else if constexpr (kIsAmong<analyzers::OrNull, Marks...>) {
            json[std::string(key)] = known(value.*member);
          } else if constexpr (!kIsAmong<analyzers::NotReported, Marks...>) {
            json[std::string(key)] = json_of(value.*member);
          }
        });
  } else if constexpr (Vocabulary<Value>) {
    json = name_of(value);
  } else if constexpr (kIsA<Value, std::optional>) {
    json = value ? json_of(*value) : Json();
  } else if constexpr (kIsA<Value, std::map>) {
    for (const auto& [key, row] : value) json[key_text(key)] = json_of(row);
  } else if constexpr (kIsA<Value, std::vector>) {
    json = Json::array();
    for (const auto& element : value) json.push_back(json_of(element));
  } else {
    json = value;
  }
  return json;
}

}  // namespace gapscope::render
