// Lets two runs take short turns on one CPU, so that the machine's changing speed meets both alike.
#pragma once

#include <array>
#include <random>

#include "workloads/check/recorded_run.h"

namespace gapscope::checking {

/// How long a run is expected to take.
struct Course {
  int64_t startup_ns = 0;
  int64_t steady_ns = 1;
};

struct TurnPlan {
  /// Turns are dealt so that both steady states begin and end together.
  std::array<Course, 2> courses;
  int64_t turn_ns = 0;
};

/// Both are stopped when they are given. Returns false if `deadline_ns` came before their ends.
/// Throws as soon as one fails.
bool take_turns(std::array<RecordedRun*, 2> runs, const TurnPlan& plan, int64_t deadline_ns,
                std::mt19937& random);

/// Likewise for a run that is left alone.
bool run_to_end(RecordedRun& run, int64_t deadline_ns);

}  // namespace gapscope::checking
