#pragma once

#include <filesystem>

#include "base/progress.h"
#include "trace/model/trace.h"
#include "trace/store/sqlite.h"

namespace gapscope::inline trace {

/// Whether the file's header marks it as a gapscope trace, of any version.
bool is_our_trace(const std::filesystem::path& path);

/// Opens one of our traces for reading; throws if it is from a newer release.
sqlite::Database open_our_trace(const std::filesystem::path& path);

Trace read_our_trace(const std::filesystem::path& path, const Progress& progress = no_progress);

/// As if the run had begun about `span_ns` before its latest row. The time that this takes does not
/// grow with the run.
Trace read_trace_tail(const std::filesystem::path& path, int64_t span_ns);

/// Everything but the events, samples and other rows that grow with the run.
Trace read_trace_description(const std::filesystem::path& path);

/// While a trace is being recorded, its metadata names the spool folder under this key.
constexpr const char* kSpoolFolderKey = "spool_folder";

/// Empty if the trace has no such entry.
std::string read_trace_metadata(const std::filesystem::path& path, std::string_view key);

}  // namespace gapscope::inline trace
