#pragma once

#include <optional>

#include "cli/commands.h"
#include "process/foreground.h"
#include "recorder/spool/folder.h"

namespace gapscope::cli {

struct Recording {
  process::ForegroundProgram program;
  /// Where this run's trace is, if it has one.
  std::optional<std::filesystem::path> trace;
};

/// Runs the command to its end under the collector, and finishes its trace.
Recording record(const RunOptions& options, const std::filesystem::path& output);

/// The run's own trace, which need not be the file at `output`; says so if it is not. `path` is
/// what `output` stood for at the start.
std::optional<std::filesystem::path> finished_trace(const std::filesystem::path& output,
                                                    const std::filesystem::path& path,
                                                    const recorder::SpoolFolder& folder);

}  // namespace gapscope::cli
