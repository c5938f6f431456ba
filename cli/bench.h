#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gapscope::cli {

struct BenchOptions {
  /// Names of workloads, and TOML files of the user's own.
  std::vector<std::string> workloads;
  std::vector<std::string> variants;
  /// For every program.
  std::vector<std::string> arguments;
  std::string gymnasium_environment;
  std::string device = "cpu";
  std::string python;
  bool quick = false;
  bool sweep = false;
  bool no_profile = false;
  std::optional<int> processes;
  std::optional<double> seconds;
  double time_limit_s = 900;
  std::string traces;

  std::string format = "text";
  std::vector<std::string> outputs;
  bool aggregates_only = false;
  std::string history;
  bool no_history = false;

  bool list = false;
  bool trend = false;
};

/// Returns the exit code, or throws InputError.
int bench(const BenchOptions& options);

}  // namespace gapscope::cli
