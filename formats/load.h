// Reads any profiler's trace into the one event model, so that no analyzer knows a format.
//
// A file is known by its first bytes, never by its name: load.cpp has a table of importers, each
// with a test of those bytes. An importer reads through input/, which unpacks gzip and bounds
// sizes, and writes through events/, which keeps the model's promises and counts each repair.
//
//   file -> input/ -> chrome/ (with json/), xplane/ or nsys/ -> events/ -> Trace -> perfetto/
#pragma once

#include <filesystem>
#include <string_view>

#include "base/progress.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// Whose traces can be read, as it stands in a sentence.
constexpr std::string_view kReadableSources =
    "gapscope run, the PyTorch profiler, Nsight Systems, JAX or TensorFlow";

/// Reads a trace, whose format is recognised by its content. A log folder stands for the one
/// profiler's trace in or below it. Throws InputError.
Trace load_trace(const std::filesystem::path& path, const Progress& progress = no_progress);

}  // namespace gapscope::formats
