// All that a report says, free of the trace that it came from, so that reports can be merged.
// A new field of any part of it also goes into job/summary_bytes.cpp.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/collective_log.h"
#include "analyzers/results/compiles.h"
#include "analyzers/results/finding.h"
#include "analyzers/results/job_summary.h"
#include "analyzers/results/slow_steps.h"
#include "analyzers/results/source_location.h"
#include "analyzers/results/step_source.h"
#include "base/interval.h"

namespace gapscope::analyzers {

/// A ledger and its splits, each of which adds up to it.
struct Breakdown {
  Ledger ledger;
  TimeBy<Activity> activities;
  std::map<SourceLocation, Ledger> lines;
  /// By outermost operator; the empty name is the time outside any.
  std::map<std::string, Ledger> operators;

  Breakdown& operator+=(const Breakdown& other);
};

struct Tally {
  int64_t count = 0;
  int64_t duration_ns = 0;
  int64_t bytes = 0;  // kUnknown if any size is

  Tally& operator+=(const Tally& other) {
    count += other.count;
    duration_ns += other.duration_ns;
    bytes = bytes == kUnknown || other.bytes == kUnknown ? kUnknown : bytes + other.bytes;
    return *this;
  }
};

struct DeviceTotals {
  std::string name;
  int64_t busy_ns = 0;
  int64_t span_ns = 0;
  int64_t streams = 0;
};

/// Over the whole trace, start-up included.
struct Totals {
  Tally kernels;
  std::map<CopyDirection, Tally> copies;
  Tally memsets;
  std::map<int64_t, DeviceTotals> devices;
};

struct CopyGroup {
  CopyDirection direction{};
  HostMemory host_memory{};
  int size_class = 0;  // sizes within a factor of 32
  auto operator<=>(const CopyGroup&) const = default;
};

/// What the devices did in the steady state, on the critical path or not.
struct DeviceUse {
  /// Of ranks that have a device: their steady time, and how much of it no device of theirs worked.
  int64_t steady_ns = 0;
  int64_t idle_ns = 0;
  /// What the host was doing while the device was idle with nothing queued.
  Breakdown starved;
  std::map<std::pair<std::string, Role>, Tally> kernels;
  std::map<CopyGroup, Tally> copies;
};

/// A host call that blocked.
struct Wait {
  std::string name;
  std::string outer_operator;
  SourceLocation place;
  int64_t host_ns = 0;
  int64_t own_ns = 0;  // its own copy, but never more than the call
  int64_t copy_ns = 0;
  int64_t own_bytes = kUnknown;
  CopyDirection direction{};
  bool has_copy = false;
  bool queue_was_full = false;
  /// The rest of the path through the call, and the work that makes up most of it.
  Ledger waited;
  int64_t waited_work = 0;
  std::string longest_work;
  SourceLocation launched_at;
  /// All calls of this name, operator and line; only the longest of them leads the group.
  Tally group;
  bool leads_group = false;
};

struct StepStats {
  int64_t count = 0;
  int64_t median_ns = 0;
  StepSource source = StepSource::whole_run;
  bool estimated = false;
  /// The mean duration over each of at most a few hundred runs of steps, in order.
  std::vector<int64_t> trend_ns;
  int64_t margin_ns = kUnknown;  // of the mean, at 95%
};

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

struct CaptureSummary {
  std::string source;
  bool complete = true;
  int64_t dropped = 0;
  int64_t windowed_ns = 0;  // steady time in which every operator was recorded
  int64_t sampled_ns = 0;
  int64_t samples = 0;
  int64_t guessed_ns = 0;
  int64_t run_queue_ns = 0;
  int64_t work_without_launch = 0;
  int64_t work_before_launch = 0;
  int64_t early_synchronizations = 0;
  /// Those that need no sum over the ranks; `warnings_of` has all.
  std::vector<std::string> warnings;
  int64_t paused_ns = 0;
  int64_t thinned_ns = 0;  // steady time of which the trace has only a summary
};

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

  /// Of the rank whose steps are longest, which sets the job's pace.
  [[nodiscard]] const StepStats& steps() const;
  /// Over all ranks.
  [[nodiscard]] int64_t step_count() const;
  [[nodiscard]] double coverage() const;
  /// The job's number for one of `ranks` if all have distinct ones, else its position.
  [[nodiscard]] int64_t number_of(const RankSummary& rank) const;
};

/// Adds the ranks of `other`, another part of the same job.
void merge(Report& report, Report other);

}  // namespace gapscope::analyzers
