#pragma once

#include "formats/input/input_file.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// Reads a file in the Trace Event Format, as PyTorch, JAX, Chrome and `export_perfetto` write it.
Trace import_chrome_json(InputFile& file);

}  // namespace gapscope::formats
