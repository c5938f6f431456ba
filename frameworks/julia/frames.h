// What the frames of a Julia process say of what their thread was doing.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace gapscope::frameworks {

/// The function behind a symbol such as "julia_sleep_123"; empty if Julia did not compile it.
std::string_view julia_function_in(std::string_view symbol);

/// A frame of Julia code with its source, or with the owner `native`, one of a library's.
struct JuliaFrame {
  std::string_view file;
  std::string_view function;
  Owner owner{};
};

/// `frames` go from the innermost outwards. `inner` is what the native code inside all of Julia's
/// says, or for a blocked thread, its system call.
Activity julia_activity(std::span<const JuliaFrame> frames, std::optional<Activity> inner,
                        bool is_blocked);

}  // namespace gapscope::frameworks
