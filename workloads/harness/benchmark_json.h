#pragma once

#include "workloads/harness/results.h"

namespace gapscope::workloads {

/// In Google Benchmark's format, with a repetition for each process unless `aggregates_only`. What
/// that format has no place for is under "gapscope".
std::string to_benchmark_json(const Results& results, bool aggregates_only);

}  // namespace gapscope::workloads
