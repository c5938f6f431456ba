// Says what to change in one rank's program, and what each change would save.
//
// Each kind of finding has a file in finders/. A finder looks for its pattern, and proposes a
// candidate together with a fix: an edit that takes time off the dependency graph. The candidate
// becomes a finding only if what_if/ predicts that the fix saves 3% of the time, and 1% at worst.
// Finders take turns, the specific first, and none may blame the operations that an earlier finding
// explains. So a loop of tiny operators is an `operator_loop`, and not `tiny_operators` as well.
//
// A new kind is a file in finders/, such as gc_pauses.cpp, and a line in
// frameworks/interface/finding_kind.h. shared/ has what several finders need.
#pragma once

#include <string>

#include "analyzers/findings/shared/rank_analysis.h"
#include "analyzers/results/finding.h"

namespace gapscope::analyzers {

Findings findings_of(const RankAnalysis& analysis);

/// Only those that can be told without the GPU's work.
std::vector<Finding> stalls_of(const RankAnalysis& analysis);

/// That of no framework, for a finding that is made outside `findings_of`.
std::string general_advice(FindingKind kind);

}  // namespace gapscope::analyzers
