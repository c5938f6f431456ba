#pragma once

#include <string_view>

#include "formats/input/input_file.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// XPlane has no magic number, so this looks for the start of a plane and its name.
bool looks_like_xplane(std::string_view head);

/// Reads the XSpace protocol buffer that the profilers of JAX and TensorFlow write.
Trace import_xplane(InputFile& file);

}  // namespace gapscope::formats
