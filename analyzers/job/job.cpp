#include "analyzers/job/job.h"

#include <utility>

#include "analyzers/job/compare_ranks.h"
#include "analyzers/report/rank_parts.h"

namespace gapscope {
namespace {

bool has_collectives(const RankSummary& rank) { return !rank.log.collectives.empty(); }

bool is_stepless(const Report& summary) {
  return summary.capture.source == "gapscope" && summary.device.steady_ns == 0 &&
         summary.ranks.size() == 1 && !has_collectives(summary.ranks.front()) &&
         summary.steps().source == StepSource::whole_run;
}

}  // namespace

void JobMerge::add(Report summary) {
  for (RankSummary& rank : summary.ranks) rank.log.files = {file_count_};
  ++file_count_;
  is_stepless(summary) ? stepless_.push_back(std::move(summary)) : take(std::move(summary));
}

void JobMerge::take(Report summary) {
  std::ranges::move(std::exchange(summary.ranks, {}), std::back_inserter(ranks_));
  std::ranges::move(std::exchange(summary.waits, {}), std::back_inserter(waits_));
  merge(job_, std::move(summary));
}

Report JobMerge::finish(std::vector<std::string> warnings) && {
  const bool is_distributed = std::ranges::any_of(ranks_, has_collectives);
  for (Report& summary : stepless_) {
    // Of a launcher, or of a rank that died early, only what went wrong matters.
    take(is_distributed ? Report{.capture = {.complete = summary.capture.complete,
                                             .warnings = std::move(summary.capture.warnings)}}
                        : std::move(summary));
  }
  merge(job_, {.ranks = std::move(ranks_), .waits = std::move(waits_)});
  job_.capture.warnings.insert(job_.capture.warnings.begin(), warnings.begin(), warnings.end());
  if (file_count_ > 1) join_parts_of_ranks(job_);
  compare_ranks(job_);
  job_.job.file_offsets_ns.resize(static_cast<size_t>(file_count_));
  for (RankSummary& rank : job_.ranks) {
    for (const int64_t file : std::exchange(rank.log, {}).files)
      job_.job.file_offsets_ns[static_cast<size_t>(file)] = rank.communication.clock_offset_ns;
  }
  return std::move(job_);
}

Report analyze(const Trace& trace) {
  JobMerge job;
  job.add(summarize(trace));
  return std::move(job).finish();
}

}  // namespace gapscope
