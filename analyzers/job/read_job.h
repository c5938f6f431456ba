#pragma once

#include <filesystem>
#include <functional>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// Gives the summary of a file, or throws InputError. Several threads call it at once.
using SummaryOfFile = std::function<Report(const std::filesystem::path&)>;

/// The report on several files, or those of a folder. It does not depend on the number of threads.
/// Throws InputError.
Report report_on_job(const std::vector<std::filesystem::path>& paths,
                     const SummaryOfFile& summary_of);

}  // namespace gapscope::analyzers
