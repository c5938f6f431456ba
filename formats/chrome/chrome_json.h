// Imports the Trace Event Format, which says little of what its rows and events are.
//
// Events are read in one pass and put on provisional lanes. Only at the end of the file is it known
// whether a lane is a thread, a stream or a repeat of others, and then the lanes become tracks.
#pragma once

#include "formats/input/input_file.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// Reads a file in the Trace Event Format, as PyTorch, JAX, Chrome and `export_perfetto` write it.
Trace import_chrome_json(InputFile& file);

}  // namespace gapscope::formats
