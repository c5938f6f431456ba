// What becomes of a remedy, given how its runs went.
#pragma once

#include <array>
#include <span>

#include "tryout/report/result.h"
#include "tryout/trials/planner.h"
#include "tryout/trials/timing.h"

namespace gapscope::tryout {

/// One remedy or several, with what is known of it.
struct Attempt {
  /// Their numbers in the plan.
  std::vector<size_t> remedies;
  Trial trial;
  bool may_be_timed = false;
  /// Why it enters the patch only on request, if it does.
  std::string reservation;
  /// What its timed steps are expected to take.
  int64_t expected_ns = 1;
};

[[nodiscard]] bool gains(const Estimate& saving);

/// Drops it, or lets it be timed. The runs are in the mode "check". `nudged` gives one of the
/// unpatched program with rounding errors put in, and is called only if that can decide.
void judge_results(Attempt& attempt, const Plan& plan, const std::array<RunResult, 2>& unpatched,
                   const RunResult& run, const std::function<const RunResult&()>& nudged);

/// Returns whether it may enter the patch. With too few rounds, it stays as it was.
bool judge_times(Attempt& attempt, const TimedVariant& unpatched, const TimedVariant& own,
                 bool admits_lower_precision);

}  // namespace gapscope::tryout
