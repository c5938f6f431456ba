#pragma once

#include <string>
#include <vector>

namespace gapscope::cli {

/// As the user typed them.
struct TryOptions {
  std::vector<std::string> command;
  std::vector<std::string> patches;
  std::string output;
  std::string format;
  double time_limit_s = 600;
  bool lower_precision = false;
  bool in_place = false;
};

/// Returns 0 whether or not it finds a gain.
int try_fixes(const TryOptions& options);

}  // namespace gapscope::cli
