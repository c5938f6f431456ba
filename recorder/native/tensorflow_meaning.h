// What a frame in TensorFlow's libraries says about a thread's activity.
#pragma once

#include "recorder/native/native_meaning.h"

namespace gapscope::recorder {

bool is_tensorflow_library(std::string_view path);

/// `name` is the qualified name alone, and `function` the whole demangled symbol.
NativeMeaning tensorflow_meaning(std::string_view name, std::string_view function);

}  // namespace gapscope::recorder
