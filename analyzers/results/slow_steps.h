// The rare steps that take far longer than the others, each with its own cause.
#pragma once

#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/fields.h"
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

constexpr void describe_fields(FieldsOf<SlowStep>, const auto& field) {
  field("pid", &SlowStep::pid);
  field("start_ns", &SlowStep::start_ns, kNotReported);
  field("since_start_ns", &SlowStep::since_start_ns);
  field("duration_ns", &SlowStep::duration_ns);
  field("usual_ns", &SlowStep::usual_ns);
  field("category", &SlowStep::category);
  field("excess_ns", &SlowStep::excess_ns);
  field("place", &SlowStep::place, kFlattened);
}

struct SlowSteps {
  static constexpr size_t kMostExplained = 5;

  int64_t count = 0;
  int64_t duration_ns = 0;
  std::vector<SlowStep> longest;  // a few, the longest first

  SlowSteps& operator+=(const SlowSteps& other);
};

constexpr void describe_fields(FieldsOf<SlowSteps>, const auto& field) {
  field("count", &SlowSteps::count);
  field("duration_ns", &SlowSteps::duration_ns);
  field("longest", &SlowSteps::longest);
}

}  // namespace gapscope::analyzers
