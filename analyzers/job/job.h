// A job's analysis: a summary of each file, which needs no other, and then their merge.
#pragma once

#include "analyzers/job/last_run.h"

namespace gapscope::analyzers {

/// Holds the summaries' sums and logs, and none of their events.
class JobMerge {
 public:
  void add(Report summary, std::filesystem::path file = {});
  /// Compares the ranks of the last run; at least one summary has been added. `warnings` come first
  /// in its own.
  Report finish(std::vector<std::string> warnings = {}) &&;

 private:
  void take(Report summary);

  Report job_;
  std::vector<FileSummary> files_;
  // Apart from `job_`, so that they are sorted only once.
  std::vector<RankSummary> ranks_;
  std::vector<Wait> waits_;
};

}  // namespace gapscope::analyzers
