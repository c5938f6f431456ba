#pragma once

#include <functional>

namespace gapscope::inline base {

/// Told now and then what share of a long job is done, from 0 to 1.
using Progress = std::function<void(double)>;

inline void no_progress(double /*share*/) {}

}  // namespace gapscope::inline base
