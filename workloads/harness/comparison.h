// What the measurements say: which variant is faster, by how much, and why.
#pragma once

#include "analyzers/diff/diff.h"
#include "workloads/harness/results.h"

namespace gapscope::workloads {

/// The geometric mean over its processes, with its 95% confidence interval.
Estimate step_ns(const Entry& entry);
/// The median over its processes, if they say.
std::optional<int64_t> compile_ns(const Entry& entry);

/// Its step time, divided up as its profile was; nothing without one.
std::optional<analyzers::Ledger> step_ledger(const Entry& entry);

/// Why the two cannot be compared; empty if they can.
std::string disagreement(const Entry& first, const Entry& second, double tolerance);

struct Comparison {
  const Entry* before = nullptr;
  const Entry* after = nullptr;
  /// If it is not empty, the rest is not set.
  std::string refusal;
  /// Above 1 if `after` is faster. Processes are paired by round.
  Estimate speedup;
  std::optional<analyzers::Change> change;
  /// The share of its time that the profile of `before` said this fix would save.
  std::optional<Estimate> predicted_saving;

  [[nodiscard]] bool is_clear() const { return speedup.low > 1 || speedup.high < 1; }
  [[nodiscard]] Estimate saving() const {
    return {1 - 1 / speedup.low, 1 - 1 / speedup.expected, 1 - 1 / speedup.high};
  }
};

/// The floor, or else the fastest of those that most agree with; null if none was measured.
const Entry* reference_of(const Case& of);

/// From `entry` to the reference; nothing for the reference itself.
std::optional<Comparison> against_reference(const Case& of, const Entry& entry);

/// From the variant that `entry` improves to it; nothing unless both were measured.
std::optional<Comparison> improvement_by(const Case& of, const Entry& entry);

/// Whether something was measured, and nothing failed or disagreed.
bool is_sound(const Results& results);

}  // namespace gapscope::workloads
