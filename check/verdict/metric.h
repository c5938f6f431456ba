// The ways in which a run becomes one time, to be set against the other side's.
#pragma once

#include "check/verdict/blame.h"

namespace gapscope::check {

/// It refers to both sides, which must outlive it.
class Metric {
 public:
  /// With `Scope::after_start_up`, `Measure::step` is the time that the base's numbers of steps
  /// would take.
  Metric(const Measurements& base, const Measurements& head, Measure measure,
         Scope scope = Scope::main_loop);

  /// `run` is one of `side`'s, or its counting run.
  [[nodiscard]] int64_t time_ns(const Measurements& side, const Timing& run) const;
  [[nodiscard]] std::vector<int64_t> times_ns(const Measurements& side) const;
  [[nodiscard]] std::vector<LineTimes> line_times(const Measurements& side) const;

  /// How many of such times make a run.
  [[nodiscard]] double times_in_a_run() const;

  /// One with no times yet, that says what is measured.
  [[nodiscard]] Verdict blank_verdict() const;

 private:
  [[nodiscard]] double steps_of(const Measurements& side, const Timing& run) const;
  [[nodiscard]] double main_factor(const Measurements& side, const Timing& run) const;
  [[nodiscard]] int64_t outside_ns(const Measurements& side, const Timing& run) const;

  const Measurements* base_;
  Measure measure_;
  Scope scope_;
  bool steps_are_fixed_;
};

/// As when an inner loop is taken for the step on one side only.
bool steps_may_be_unlike(const CountingRun& base, const CountingRun& head);

/// Those by which a slower head is a regression. The first is of the main loop, unless the sides'
/// main loops are not the same one; a second is of all after the start-up.
std::vector<Metric> metrics_for(const Measurements& base, const Measurements& head,
                                const CheckRules& rules);

}  // namespace gapscope::check
