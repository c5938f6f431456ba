#pragma once

#include <filesystem>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// Throws InputError, naming `path`, for another profiler's trace that has no events.
Trace require_events(Trace trace, const std::filesystem::path& path);

}  // namespace gapscope::formats
