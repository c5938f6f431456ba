// A job's analysis: a summary of each file, which needs no other, and then their merge.
#pragma once

#include "analyzers/report/report.h"

namespace gapscope {

/// The report on a trace's ranks, each by itself and with its log of collectives.
Report summarize(const Trace& trace);

/// Holds the summaries' sums and logs, and none of their events.
class JobMerge {
 public:
  void add(Report summary);
  /// Compares the ranks; at least one summary has been added. `warnings` come first in its own.
  Report finish(std::vector<std::string> warnings = {}) &&;

 private:
  void take(Report summary);

  Report job_;
  int64_t file_count_ = 0;
  // Apart from `job_`, so that they are sorted only once.
  std::vector<RankSummary> ranks_;
  std::vector<Wait> waits_;
  /// Those in which nothing ran steps, as a launcher's is.
  std::vector<Report> stepless_;
};

}  // namespace gapscope
