// Which of the files that were given together are one run of one job.
#pragma once

#include <filesystem>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

struct FileSummary {
  std::filesystem::path path;
  Report report;
};

bool has_collectives(const Report& summary);

/// Leaves out each file that repeats another, and those of earlier runs. What a process wrote at
/// different times is one run, and its totals are added up. Returns what the user must be told.
std::vector<std::string> keep_last_run(std::vector<FileSummary>& files);

}  // namespace gapscope::analyzers
