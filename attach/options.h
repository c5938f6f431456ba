#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "recorder/spool/limits.h"

namespace gapscope::attach {

struct Options {
  std::filesystem::path collector;
  bool full = false;
  std::string budget;
  /// Absolute.
  std::vector<std::string> user_code;
  bool records_gpu = false;
  /// Whether nothing is to be loaded into the job.
  bool only_reads = false;
  recorder::Limits limits;
};

}  // namespace gapscope::attach
