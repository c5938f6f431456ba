// Traces that are SQLite files: our own, and Nsight Systems' exports.
#pragma once

#include "formats/input/input_file.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

bool looks_like_database(std::string_view head);

/// One that is gzipped, piped or cut short is read from a private copy.
Trace import_database(InputFile& file);

}  // namespace gapscope::formats
