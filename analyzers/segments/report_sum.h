// Adds up the reports on stretches of one run, in memory that does not grow with their number.
#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// So many steps in a row, and how long they took together.
struct StepRun {
  double steps = 0;
  double ns = 0;
};

struct StepHistory {
  /// By their length, to three digits; in a stretch of very many, by its median step.
  std::map<int64_t, int64_t> counts;
  std::vector<StepRun> runs;
};

struct ReportSum {
  Report report;
  std::map<int64_t, StepHistory> histories;  // by pid

  static ReportSum of(Report stretch);

  [[nodiscard]] bool empty() const { return report.ranks.empty(); }
  /// The best of its ranks'.
  [[nodiscard]] StepSource source() const;

  void append(ReportSum later);
  /// Makes its time part of the steps around it.
  void forget_steps();

  /// With medians and trends over all the stretches.
  [[nodiscard]] Report total() const;
};

/// Steps of different kinds cannot be added up, so each kind has a sum of its own.
struct SumsBySource {
  std::vector<ReportSum> sums;

  void add(ReportSum later);
  /// The one that stands for the run; null if there is none.
  [[nodiscard]] const ReportSum* best() const;
};

/// For the same devices at a later time.
void append(Totals& totals, const Totals& later);

}  // namespace gapscope::analyzers
