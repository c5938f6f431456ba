#include "analyzers/results/slow_steps.h"

#include <algorithm>

namespace gapscope::analyzers {

SlowSteps& SlowSteps::operator+=(const SlowSteps& other) {
  count += other.count;
  duration_ns += other.duration_ns;
  longest.insert(longest.end(), other.longest.begin(), other.longest.end());
  std::ranges::stable_sort(longest, std::greater(), &SlowStep::duration_ns);
  longest.resize(std::min(longest.size(), kMostExplained));
  return *this;
}

}  // namespace gapscope::analyzers
