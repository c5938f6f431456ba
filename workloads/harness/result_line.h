#pragma once

#include "workloads/harness/results.h"

namespace gapscope::workloads {

/// From the last line of `output` that is a JSON object with "step_ns"; nothing if there is none.
/// Throws InputError if that line is faulty.
std::optional<Timing> timing_in(std::string_view output);

}  // namespace gapscope::workloads
