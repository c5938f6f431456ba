// What a frame in NumPy's libraries says where NumPy is the framework. Beside another framework it
// is part of the program's own code.
#pragma once

#include "frameworks/interface/frames.h"

namespace gapscope::frameworks {

/// Its own libraries, and the BLAS that its wheels bring.
bool is_numpy_library(std::string_view path);

/// `name` is the qualified name alone.
NativeMeaning numpy_meaning(std::string_view path, std::string_view name);

}  // namespace gapscope::frameworks
