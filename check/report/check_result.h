#pragma once

#include "check/verdict/memory_gate.h"
#include "check/verdict/verdict.h"

namespace gapscope::check {

/// How the sides were run. The names are public.
GAPSCOPE_VOCABULARY(Method, one_at_a_time, taking_turns, stored_baseline, counts_only);

/// All that the report of a check says.
struct CheckResult {
  std::string base_command;
  std::string head_command;
  CheckRules rules;
  Method method{};
  Verdict verdict;
  int64_t elapsed_ns = 0;
  /// Why it is inconclusive and what to do about it; else empty.
  std::string why_inconclusive;
  std::vector<std::string> notes;
  bool counts_are_for_a_step = true;  // else for the run
  /// It has its part in the answer of `verdict`.
  MemoryVerdict memory;
};

}  // namespace gapscope::check
