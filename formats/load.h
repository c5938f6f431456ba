#pragma once

#include <filesystem>

#include "base/progress.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// Reads a trace, whose format is recognised by its content. A log folder stands for the one
/// profiler's trace in or below it. Throws InputError.
Trace load_trace(const std::filesystem::path& path, const Progress& progress = no_progress);

}  // namespace gapscope::formats
