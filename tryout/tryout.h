// `gapscope try`: applies fixes, compares their results, measures them, and keeps what holds.
//
//   record the program's start                    trials/first_look.h
//   survey its busy loops and calls               python/gapscope_trial/survey.py
//   choose the steps, and write each remedy       python/gapscope_planner/
//   run it twice unpatched, and once per remedy   trials/agreement.h, verdicts.h
//   time those that agree, in paired rounds       trials/timing.h
//   add them to the best one by one, for as long as that gains
//
// Every run is in a throwaway layer (process/layer/), and has its patch applied in memory.
#pragma once

#include "tryout/report/result.h"
#include "tryout/trials/workplace.h"

namespace gapscope::tryout {

struct TryRules {
  /// The user's own. If there are any, no remedy of ours is tried.
  std::vector<std::filesystem::path> patches;
  bool admits_lower_precision = false;
};

/// `announce` is called once the patches are known to apply, before the program first runs. Gives
/// what is known so far if it is interrupted. Throws InputError.
TryResult try_remedies(const Workplace& place, const TryRules& rules,
                       const std::function<void()>& announce);

}  // namespace gapscope::tryout
