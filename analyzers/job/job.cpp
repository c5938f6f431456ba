#include "analyzers/job/job.h"

#include <utility>

#include "analyzers/job/compare_ranks.h"
#include "analyzers/job/rank_parts.h"
#include "analyzers/job/trials.h"

namespace gapscope::analyzers {
namespace {

bool is_stepless(const Report& summary) {
  return summary.capture.source == "gapscope" && summary.device.steady_ns == 0 &&
         summary.ranks.size() == 1 && !has_collectives(summary) &&
         summary.steps().source == StepSource::whole_run;
}

}  // namespace

void JobMerge::add(Report summary, std::filesystem::path file) {
  for (RankSummary& rank : summary.ranks) rank.log.files = {std::ssize(files_)};
  join_trials(summary);
  files_.push_back({std::move(file), std::move(summary)});
}

void JobMerge::take(Report summary) {
  std::ranges::move(std::exchange(summary.ranks, {}), std::back_inserter(ranks_));
  std::ranges::move(std::exchange(summary.waits, {}), std::back_inserter(waits_));
  merge(job_, std::move(summary));
}

Report JobMerge::finish(std::vector<std::string> warnings) && {
  const size_t file_count = files_.size();
  const bool is_distributed = std::ranges::any_of(
      files_, [](const FileSummary& file) { return has_collectives(file.report); });
  // Of a launcher, or of a rank that died early, only what went wrong matters.
  std::vector<Report> endings;
  const auto is_no_rank = [&](const FileSummary& file) {
    return is_distributed && is_stepless(file.report);
  };
  for (const FileSummary& file : files_) {
    const CaptureSummary& capture = file.report.capture;
    if (!is_no_rank(file)) continue;
    endings.push_back({.capture = {.complete = capture.complete, .warnings = capture.warnings},
                       .memory = {.failures = file.report.memory.failures}});
  }
  std::erase_if(files_, is_no_rank);
  std::ranges::move(keep_last_run(files_), std::back_inserter(warnings));
  for (FileSummary& file : files_) take(std::move(file.report));
  for (Report& ending : endings) take(std::move(ending));
  merge(job_, {.ranks = std::move(ranks_), .waits = std::move(waits_)});
  job_.capture.warnings.insert(job_.capture.warnings.begin(), warnings.begin(), warnings.end());
  if (file_count > 1) join_parts_of_ranks(job_);
  compare_ranks(job_);
  job_.job.file_offsets_ns.resize(file_count);
  for (RankSummary& rank : job_.ranks) {
    for (const int64_t file : std::exchange(rank.log, {}).files)
      job_.job.file_offsets_ns[static_cast<size_t>(file)] = rank.communication.clock_offset_ns;
  }
  return std::move(job_);
}

}  // namespace gapscope::analyzers
