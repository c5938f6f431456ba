// Finds the processes that run steps, and where their steps and their start-up lie.
//
// The first source that gives steps is taken: the user's marks, another profiler's steps, the
// optimizer's calls (all in marked_steps.h), a period in the operators (period.h), and failing
// those the whole run as one step. Early steps that are far slower than the later ones are warm-up.
//
//   | imports, set-up | slow step | step | step | step | step | saving |
//   |<------- start-up ---------->|<----- steady state ------>|
//
// The ranks are the processes that most surely run steps, and not their launchers or workers.
#pragma once

#include "analyzers/results/step_source.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

struct Steps {
  ProcessId process{};
  TrackId thread{};  // that does the stepping
  StepSource source = StepSource::whole_run;
  /// The steady state, as the host sees it.
  Interval steady;
  /// The steady steps whose bounds are known, in order.
  std::vector<Interval> known;
  /// Larger than `known.size()` if steps also ran outside the recording windows; it is then an
  /// estimate from the count of operators.
  int64_t count = 1;
  /// When the program's own work ended, which may be long after its last step.
  int64_t work_end_ns = INT64_MIN;
  bool device_is_recorded = true;

  [[nodiscard]] bool count_is_estimate() const { return count != std::ssize(known); }
};

/// One entry for each rank, and at least one if the trace has any process.
std::vector<Steps> find_ranks(const Timeline& timeline);

}  // namespace gapscope::analyzers
