// What stays apart for each rank when reports are merged.
#pragma once

#include <string>
#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/collective_log.h"
#include "analyzers/results/fields.h"
#include "analyzers/results/job_summary.h"
#include "analyzers/results/source_location.h"
#include "analyzers/results/step_source.h"
#include "base/interval.h"

namespace gapscope::analyzers {

struct StepStats {
  int64_t count = 0;
  int64_t median_ns = 0;
  StepSource source = StepSource::whole_run;
  bool estimated = false;
  /// The mean duration over each of at most a few hundred runs of steps, in order.
  std::vector<int64_t> trend_ns;
  int64_t margin_ns = kUnknown;  // of the mean, at 95%
  /// What one step is, as a noun that takes an "s": "optimizer step", "token", "update() call".
  std::string unit = "step";
  /// The user's line that ends each step, which tells one loop of a program from another.
  SourceLocation place;
  /// Backward passes in a step, where gradients are accumulated; else 1.
  int64_t batches = 1;
  /// The steady time that is in no step's duration: evaluations, checkpoints, rollouts, prefills.
  int64_t apart_ns = 0;
  /// The steps before the steady ones, which `count` leaves out.
  int64_t warm_up = 0;
  /// Likewise the steady ones outside the window in which a GPU was recorded.
  int64_t outside_window = 0;
  /// What that recording added to the steps inside it, all together; the ledger is without it.
  int64_t recording_ns = 0;

  [[nodiscard]] int64_t all_steady() const { return count + outside_window; }
};

constexpr void describe_fields(FieldsOf<StepStats>, const auto& field) {
  field("count", &StepStats::count);
  field("median_ns", &StepStats::median_ns);
  field("source", &StepStats::source);
  field("estimated", &StepStats::estimated);
  field("trend_ns", &StepStats::trend_ns, kNotStored, kNotReported);
  field("margin_ns", &StepStats::margin_ns, kNotReported);
  field("unit", &StepStats::unit);
  field("place", &StepStats::place, kNotReported);
  field("batches", &StepStats::batches);
  field("apart_ns", &StepStats::apart_ns);
  field("warm_up", &StepStats::warm_up);
  field("outside_window", &StepStats::outside_window);
  field("recording_ns", &StepStats::recording_ns);
}

struct RankSummary {
  int64_t rank = kUnknown;
  int64_t pid = 0;
  std::string command;
  StepStats steps;
  Ledger ledger;
  Interval steady;
  std::string host;
  Communication communication;
  CollectiveLog log;  // emptied once the ranks have been compared
};

constexpr void describe_fields(FieldsOf<RankSummary>, const auto& field) {
  field("rank", &RankSummary::rank);
  field("steps", &RankSummary::steps);
  field("ledger", &RankSummary::ledger);
  field("host", &RankSummary::host, kOrNull);
  field("pid", &RankSummary::pid);
  field("command", &RankSummary::command, kOrNull);
  field("steady", &RankSummary::steady, kNotReported);
  field("communication", &RankSummary::communication, kNotReported);
  field("log", &RankSummary::log, kNotStored, kNotReported);
}

}  // namespace gapscope::analyzers
