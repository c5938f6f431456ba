// Exports a trace's stacks for speedscope, with a profile for each thread.
//
// Samples make sampled profiles. Traced calls make evented ones, which do not repeat a whole stack
// for each of millions of calls.
#pragma once

#include <filesystem>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// Gzipped if the name ends in ".gz". Throws InputError if the trace has no stacks, or if `path` is
/// a file other than an earlier export, which is replaced only once the new one is complete.
void export_speedscope(const Trace& trace, const std::filesystem::path& path);

}  // namespace gapscope::formats
