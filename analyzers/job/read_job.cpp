#include "analyzers/job/read_job.h"

#include <unistd.h>

#include "analyzers/job/job.h"
#include "base/workers.h"
#include "formats/job_files.h"

namespace gapscope::analyzers {
namespace {

namespace fs = std::filesystem;

/// Enough for our traces, and for gzipped JSON.
constexpr uintmax_t kMemoryPerFileByte = 10;

/// As many as half of the machine's memory has room for.
size_t workers_for(std::span<const fs::path> files) {
  uintmax_t largest_bytes = 1;
  for (const fs::path& file : files) {
    std::error_code error;
    const uintmax_t bytes = fs::file_size(file, error);
    if (!error) largest_bytes = std::max(largest_bytes, bytes);
  }
  const auto memory_bytes = static_cast<uintmax_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min<size_t>(worker_count(), memory_bytes / 2 / kMemoryPerFileByte / largest_bytes);
}

}  // namespace

Report report_on_job(const std::vector<fs::path>& paths, const SummaryOfFile& summary_of) {
  const formats::JobFiles files(paths);
  InOrder<Report> summaries(files.all().size(), workers_for(files.all()),
                            [&](size_t file) { return summary_of(files.all()[file]); });
  JobMerge job;
  std::vector<std::string> warnings =
      files.add_each([&](const fs::path& file) { job.add(summaries.next(), file); });
  return std::move(job).finish(std::move(warnings));
}

}  // namespace gapscope::analyzers
