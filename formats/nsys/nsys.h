// Imports Nsight Systems' SQLite export, whose tables and columns vary by release and by what was
// traced. Each is read if it is there: see nsys_tables.h.
#pragma once

#include <filesystem>

#include "base/progress.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// Reads what `nsys export --type sqlite` writes. Throws InputError for any other database.
Trace import_nsys(const std::filesystem::path& path, const Progress& progress);

}  // namespace gapscope::formats
