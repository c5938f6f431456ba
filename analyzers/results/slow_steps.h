// The rare steps that take far longer than the others, each with its own cause.
#pragma once

#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

struct SlowStep {
  int64_t pid = 0;
  int64_t start_ns = 0;
  int64_t since_start_ns = 0;  // of its process
  /// If its bounds were not recorded, that of the time in which it ran no operator.
  int64_t duration_ns = 0;
  int64_t usual_ns = 0;
  /// What it has most of beyond a mean step, and how much.
  Category category{};
  SourceLocation place;
  int64_t excess_ns = 0;
};

struct SlowSteps {
  static constexpr size_t kMostExplained = 5;

  int64_t count = 0;
  int64_t duration_ns = 0;
  std::vector<SlowStep> longest;  // a few, the longest first

  SlowSteps& operator+=(const SlowSteps& other);
};

}  // namespace gapscope::analyzers
