// Steps that get slower as the run goes on.
#pragma once

#include <cstdint>

#include "analyzers/results/category.h"
#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"
#include "base/numbers.h"

namespace gapscope::analyzers {

struct StepTrend {
  /// The median step of the first and of the last tenth; both 0 if the steps are steady.
  int64_t first_ns = 0;
  int64_t last_ns = 0;
  /// The line that grew most, what it grew in, and by how much a step.
  SourceLocation place;
  Category category{};
  int64_t growth_ns = 0;

  [[nodiscard]] double factor() const { return ratio(last_ns, first_ns); }

  /// Of ranks and segments, the steepest stands for all.
  StepTrend& operator+=(const StepTrend& other) {
    if (other.factor() > factor()) *this = other;
    return *this;
  }
};

constexpr void describe_fields(FieldsOf<StepTrend>, const auto& field) {
  field("first_ns", &StepTrend::first_ns);
  field("last_ns", &StepTrend::last_ns);
  field("place", &StepTrend::place, kFlattened);
  field("category", &StepTrend::category);
  field("growth_ns", &StepTrend::growth_ns);
}

}  // namespace gapscope::analyzers
