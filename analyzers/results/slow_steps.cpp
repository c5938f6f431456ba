#include "analyzers/results/slow_steps.h"

#include <algorithm>

#include "analyzers/results/sums.h"

namespace gapscope::analyzers {

SlowSteps& SlowSteps::operator+=(const SlowSteps& other) {
  add_fields(*this, other);
  std::ranges::stable_sort(longest, std::greater(), &SlowStep::duration_ns);
  longest.resize(std::min(longest.size(), kMostExplained));
  return *this;
}

}  // namespace gapscope::analyzers
