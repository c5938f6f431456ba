#pragma once

#include <optional>
#include <string>

namespace gapscope::cli {

/// As the user typed them.
struct CheckOptions {
  std::string base;
  std::string head;
  std::string baseline;
  std::string new_baseline;
  std::string threshold = "5%";
  std::optional<std::string> memory_threshold;
  double time_limit_s = 300;
  std::string per;
  std::string format;
  bool fail_on_counts = false;
  bool one_at_a_time = false;
};

/// Returns 1 for a regression, and 2 if a command fails or the head has lost its steps.
int check(const CheckOptions& options);

}  // namespace gapscope::cli
