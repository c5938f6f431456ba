// Translates the names that frameworks and device runtimes give their events into roles.
#pragma once

#include <string_view>

#include "trace/model/vocabulary.h"

namespace gapscope::inline trace {

/// The name of the range that `gapscope.step()` records.
constexpr std::string_view kStepMarkName = "gapscope.step";

Role role_of(EventKind kind, std::string_view name);

}  // namespace gapscope::inline trace
