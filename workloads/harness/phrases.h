// The sentences about results that every format shares.
#pragma once

#include "workloads/harness/comparison.h"

namespace gapscope::workloads {

std::string step_time(double ns);                           // 2.4 ns, 1.54 ms
std::string times(double factor);                           // 1.25x, 6.1x, 1,200x
std::string saving_range(const Estimate& saving);           // 41% (30 to 52%)
std::string largest_part(const analyzers::Ledger& ledger);  // 71% overhead
std::string listed(const Variables& versions);              // jax 0.7.1, python 3.11.7

/// In points, between the savings as `saving_range` prints them: -8
std::string saving_error(const Estimate& predicted, const Estimate& measured);

/// "jax-jit is 6.1x faster than jax-eager (5.8 to 6.4x): 72% of the gain is overhead, ..."
std::string comparison_phrase(const Comparison& comparison);

}  // namespace gapscope::workloads
