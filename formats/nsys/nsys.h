#pragma once

#include <filesystem>

#include "base/progress.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// Reads what `nsys export --type sqlite` writes. Throws InputError for any other database.
Trace import_nsys(const std::filesystem::path& path, const Progress& progress);

}  // namespace gapscope::formats
