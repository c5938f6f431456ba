// One command's measurements as a JSON file. docs/check.md describes it.
#pragma once

#include <filesystem>

#include "check/measure/measurements.h"
#include "experiment/machine.h"

namespace gapscope::check {

struct Baseline {
  experiment::Machine machine;
  Measurements measurements;
};

/// Each throws InputError.
Baseline read_baseline(const std::filesystem::path& path);
void write_baseline(const Baseline& baseline, const std::filesystem::path& path);
/// Throws unless `path` can be written and holds nothing but, perhaps, an earlier baseline.
void check_baseline_output(const std::filesystem::path& path);

}  // namespace gapscope::check
