// Lets two runs take short turns on one CPU, so that the machine's changing speed meets both alike.
#pragma once

#include <array>
#include <random>

#include "check/recorded_run.h"

namespace gapscope::check {

/// What a run is expected to do.
struct Course {
  /// The collector's count of operators and marks at which its steady state begins.
  int64_t startup_progress = 0;
  int64_t steady_ns = 1;
  /// A run that takes longer may be waiting for something that the stopped one holds.
  int64_t most_ns = INT64_MAX;
};

struct TurnPlan {
  std::array<Course, 2> courses;
  int64_t turn_ns = 0;
};

/// Both start up freely, and the first to reach its steady state waits for the other. Turns are
/// then dealt so that both end together. Returns false if `deadline_ns` came before that or one
/// took too long, and then stops neither any more. Throws as soon as one fails.
bool take_turns(std::array<RecordedRun*, 2> runs, const TurnPlan& plan, int64_t deadline_ns,
                std::mt19937& random);

/// Likewise for a run that is left alone.
bool run_to_end(RecordedRun& run, int64_t deadline_ns, bool watches_progress);

}  // namespace gapscope::check
