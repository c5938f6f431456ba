// How the program has set its framework up.
#pragma once

#include <string>

#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

struct FrameworkSetting {
  std::string name;
  std::string value;
  /// Unknown unless the program's own code set it.
  SourceLocation place;
  bool operator==(const FrameworkSetting&) const = default;
};

constexpr void describe_fields(FieldsOf<FrameworkSetting>, const auto& field) {
  field("name", &FrameworkSetting::name);
  field("value", &FrameworkSetting::value);
  field("place", &FrameworkSetting::place, kFlattened);
}

}  // namespace gapscope::analyzers
