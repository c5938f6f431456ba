// Imports XPlane: a plane for each host or device, with a line for each thread or stream. Its
// fields are read by their numbers, so that neither protobuf nor TensorFlow's schema is needed.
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
