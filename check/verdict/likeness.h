// Whether the steps of two commands are the same thing, by their counting runs.
#pragma once

#include <string>

#include "check/measure/measurements.h"

namespace gapscope::check {

/// Counts that differ by this factor are not those of the same work.
constexpr double kUnlike = 1.3;

inline bool differ_by(double a, double b, double factor) {
  return std::max(a, b) > factor * std::min(a, b);
}

/// Why they are surely unlike, as a clause; else empty.
std::string why_steps_differ(const CountingRun& base, const CountingRun& head);

/// As when an inner loop is taken for the step on one side only.
bool steps_may_be_unlike(const CountingRun& base, const CountingRun& head);

/// Whether most of the main loop of `reference` lies outside that of `run`.
bool has_another_main_loop(const Timing& reference, const Timing& run);

/// Whether the steps of the main loop and of the others have as many operators on both sides,
/// whichever loop is the main one in each.
bool have_the_same_loops(const CountingRun& base, const CountingRun& head);

/// Whether the base was stored by a release that may have found other steps in the same program.
/// A changed program then cannot be told from a changed step.
bool has_outdated_steps(const CountingRun& base, const CountingRun& head);

}  // namespace gapscope::check
