#include "base/student_t.h"

#include <boost/math/distributions/students_t.hpp>

namespace gapscope::inline base {

double student_t_factor(double confidence, double degrees_of_freedom) {
  return quantile(boost::math::students_t(degrees_of_freedom), (1 + confidence) / 2);
}

}  // namespace gapscope::inline base
