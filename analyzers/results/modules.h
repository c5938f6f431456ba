// The run by module of a model. A module's time includes that of the modules inside it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "analyzers/results/fields.h"

namespace gapscope::analyzers {

struct ModuleTime {
  std::string type;
  int64_t forward_ns = 0;
  int64_t backward_ns = 0;

  [[nodiscard]] int64_t total_ns() const { return forward_ns + backward_ns; }
};

constexpr void describe_fields(FieldsOf<ModuleTime>, const auto& field) {
  field("type", &ModuleTime::type, kFirstKnown);
  field("forward_ns", &ModuleTime::forward_ns);
  field("backward_ns", &ModuleTime::backward_ns);
}

/// By the model, as its class is called, and the module's name in it; the model's own is empty.
using ModuleKey = std::pair<std::string, std::string>;
using Modules = std::map<ModuleKey, ModuleTime>;

}  // namespace gapscope::analyzers
