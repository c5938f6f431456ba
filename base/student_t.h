#pragma once

namespace gapscope::inline base {

/// How many standard errors an interval of that two-sided `confidence` reaches to either side.
double student_t_factor(double confidence, double degrees_of_freedom);

}  // namespace gapscope::inline base
