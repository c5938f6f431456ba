// One report on the many files of a distributed job. Each file is summarized alone, on any thread
// or worker, and only the summaries meet. Those of earlier runs are left out (last_run.h) and the
// rest are merged. Then the ranks' logs of collectives are compared:
//
//   1. clocks.h      puts them on one clock
//   2. matching.h    finds which collectives are one and the same, and who came last
//   3. lateness.h    finds what the last one did meanwhile
//   4. late_ranks.h  makes a finding of each cause that would pay to remove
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
