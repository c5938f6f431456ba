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

  /// Of all after the start-up, where the main loop of one run may be the other loop of the next.
  static Metric across_loops(const Measurements& base, const Measurements& head);

  /// Of all after the start-up, unscaled. The steps of the warm-up count as usual ones, since they
  /// are more of the work on the side whose steps are larger.
  static Metric of_unlike_steps(const Measurements& base, const Measurements& head);

  /// `run` is one of `side`'s, or its counting run.
  [[nodiscard]] int64_t time_ns(const Measurements& side, const Timing& run) const;
  [[nodiscard]] std::vector<int64_t> times_ns(const Measurements& side) const;
  [[nodiscard]] std::vector<LineTimes> line_times(const Measurements& side) const;
  /// Empty where the numbers of steps differ and do not count, since phases cannot be scaled.
  [[nodiscard]] std::vector<PhaseTimes> phase_times(const Measurements& side) const;

  /// How many of such times make a run.
  [[nodiscard]] double times_in_a_run() const;

  /// One with no times yet, that says what is measured.
  [[nodiscard]] Verdict blank_verdict() const;

 private:
  /// Whether the loops of `run` have changed places, against those of the base's counting run.
  [[nodiscard]] bool is_crossed(const Timing& run) const;
  [[nodiscard]] double steps_of(const Measurements& side, const Timing& run) const;
  [[nodiscard]] double main_factor(const Measurements& side, const Timing& run) const;
  [[nodiscard]] int64_t outside_ns(const Measurements& side, const Timing& run) const;

  const Measurements* base_;
  Measure measure_;
  Scope scope_;
  bool steps_are_fixed_;
  bool loops_may_cross_ = false;
  bool counts_warm_up_ = false;
};

/// Those by which a slower head is a regression. The first is of the main loop, unless the sides'
/// main loops are not the same one; a second is of all after the start-up.
std::vector<Metric> metrics_for(const Measurements& base, const Measurements& head,
                                const CheckRules& rules);

}  // namespace gapscope::check
