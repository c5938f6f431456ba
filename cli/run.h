#pragma once

#include <optional>

#include "cli/commands.h"
#include "process/foreground.h"

namespace gapscope::cli {

struct Recording {
  process::ForegroundProgram program;
  /// Where this run's trace is, if it has one.
  std::optional<std::filesystem::path> trace;
};

/// Runs the command to its end under the collector, and finishes its trace.
Recording record(const RunOptions& options, const std::filesystem::path& output);

}  // namespace gapscope::cli
