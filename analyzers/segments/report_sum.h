// Adds up the reports on segments of one run, in memory that does not grow with their number.
#pragma once

#include "analyzers/results/fields.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// So many steps in a row, and how long they took together.
struct StepRun {
  double steps = 0;
  double ns = 0;
};

constexpr void describe_fields(FieldsOf<StepRun>, const auto& field) {
  field("steps", &StepRun::steps);
  field("ns", &StepRun::ns);
}

struct StepHistory {
  /// By their length, to three digits; in a segment of very many, by its median step.
  std::map<int64_t, int64_t> counts;
  std::vector<StepRun> runs;
};

constexpr void describe_fields(FieldsOf<StepHistory>, const auto& field) {
  field("counts", &StepHistory::counts);
  field("runs", &StepHistory::runs);
}

struct ReportSum {
  Report report;
  std::map<int64_t, StepHistory> histories;  // by pid

  static ReportSum of(Report segment);

  [[nodiscard]] bool empty() const { return report.ranks.empty(); }
  /// The best of its ranks'.
  [[nodiscard]] StepSource source() const;

  void append(ReportSum later);
  /// Makes its time part of the steps around it.
  void forget_steps();

  /// With medians and trends over all the segments.
  [[nodiscard]] Report total() const;
};

constexpr void describe_fields(FieldsOf<ReportSum>, const auto& field) {
  field("report", &ReportSum::report);
  field("histories", &ReportSum::histories);
}

/// Steps of different kinds cannot be added up, so each kind has a sum of its own.
struct SumsByStepSource {
  std::vector<ReportSum> sums;

  void add(ReportSum later);
  /// The one that stands for the run; null if there is none.
  [[nodiscard]] const ReportSum* best() const;
};

constexpr void describe_fields(FieldsOf<SumsByStepSource>, const auto& field) {
  field("sums", &SumsByStepSource::sums);
}

/// For the same devices at a later time.
void append(Totals& totals, const Totals& later);

}  // namespace gapscope::analyzers
