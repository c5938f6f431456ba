// The types of this folder are all that a report says. They hold plain values and nothing of the
// trace that they came from, so that a report can be added to that of another rank or segment,
// stored in a thinned trace, and sent to another process. Each type lists its fields (fields.h),
// and all three follow from that list. Only a type with its own `+=` is summed by hand, so a new
// member of such a type also needs a line there.
//
// A new result is a header like slow_steps.h, a member of `Report` with its line in
// `describe_fields`, and a line in report/rank_report.cpp that computes it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzers/results/breakdown.h"
#include "analyzers/results/call_tree.h"
#include "analyzers/results/capture_summary.h"
#include "analyzers/results/compiles.h"
#include "analyzers/results/device_use.h"
#include "analyzers/results/efficiency.h"
#include "analyzers/results/fields.h"
#include "analyzers/results/finding.h"
#include "analyzers/results/job_summary.h"
#include "analyzers/results/latencies.h"
#include "analyzers/results/memory.h"
#include "analyzers/results/modules.h"
#include "analyzers/results/phases.h"
#include "analyzers/results/rank_summary.h"
#include "analyzers/results/settings.h"
#include "analyzers/results/slow_steps.h"
#include "analyzers/results/stall.h"
#include "analyzers/results/trend.h"
#include "analyzers/results/wait.h"

namespace gapscope::analyzers {

struct Report {
  int64_t startup_ns = 0;
  int64_t steady_ns = 0;
  int64_t trailing_ns = 0;  // the work after the last step
  Breakdown steady;
  std::map<std::string, double> calls_per_step;  // by outermost operator, summed over ranks
  std::vector<RankSummary> ranks;                // never empty
  std::vector<Wait> waits;                       // longest first
  DeviceUse device;
  Compiles compiles;
  Findings findings;
  Totals totals;
  CaptureSummary capture;
  JobSummary job;
  SlowSteps slow_steps;
  Efficiency efficiency;
  std::vector<FrameworkSetting> settings;
  // These are of the whole run, and not only of its steady state.
  Phases phases;
  CallTree calls;
  Modules modules;
  Requests requests;
  Generation generation;
  StepTrend trend;
  MemoryReport memory;
  std::vector<StalledProcess> stalled;

  /// From the end of the imports on, summed over the ranks: what the phases add up to.
  [[nodiscard]] int64_t run_ns() const { return ledger_of(phases).total_ns(); }
  /// Of the rank whose steps are longest, which sets the job's pace.
  [[nodiscard]] const StepStats& steps() const;
  /// Over all ranks.
  [[nodiscard]] int64_t step_count() const;
  [[nodiscard]] double coverage() const;
  /// The job's number for one of `ranks` if all have distinct ones, else its position.
  [[nodiscard]] int64_t number_of(const RankSummary& rank) const;
};

constexpr void describe_fields(FieldsOf<Report>, const auto& field) {
  field("startup_ns", &Report::startup_ns, kNotStored);
  field("steady_ns", &Report::steady_ns);
  field("trailing_ns", &Report::trailing_ns);
  field("steady", &Report::steady);
  field("calls_per_step", &Report::calls_per_step);
  field("ranks", &Report::ranks);
  field("waits", &Report::waits);
  field("device", &Report::device);
  field("compiles", &Report::compiles);
  field("findings", &Report::findings);
  field("totals", &Report::totals, kNotStored);
  field("capture", &Report::capture);
  field("job", &Report::job, kNotStored);
  field("slow_steps", &Report::slow_steps);
  field("efficiency", &Report::efficiency);
  field("settings", &Report::settings, kDistinct);
  field("phases", &Report::phases);
  field("calls", &Report::calls);
  field("modules", &Report::modules);
  field("requests", &Report::requests);
  field("generation", &Report::generation);
  field("trend", &Report::trend);
  field("memory", &Report::memory, kNotStored);
  field("stalled", &Report::stalled, kNotStored);
}

/// Adds the ranks of `other`, another part of the same job.
void merge(Report& report, Report other);

}  // namespace gapscope::analyzers
