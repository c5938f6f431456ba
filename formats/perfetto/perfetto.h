// Exports a trace for Perfetto's viewer, in a file that we can also read back.
//
// rows.h puts events where Perfetto will draw them, and model_rows.h adds what the format has no
// place for, as records that viewers skip.
#pragma once

#include <filesystem>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// Writes Chrome trace JSON for Perfetto, gzipped if the name ends in ".gz". `load_trace` reads it
/// back; samples are left out. What stood at `path` is replaced only once the file is complete.
void export_perfetto(const Trace& trace, const std::filesystem::path& path);

}  // namespace gapscope::formats
