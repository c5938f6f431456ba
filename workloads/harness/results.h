// What is to be measured, and then what was.
#pragma once

#include "analyzers/results/report.h"
#include "experiment/machine.h"
#include "process/process.h"
#include "workloads/harness/catalog.h"

namespace gapscope::workloads {

struct Settings {
  std::string device = "cpu";
  int processes = 5;
  /// For which each process times steps.
  double seconds = 2;
  double time_limit_s = 900;
  bool profiles = true;
};

/// What one process measured.
struct Timing {
  double step_ns = 0;  // the mean
  int64_t samples = 0;
  std::optional<double> cpu_ns;
  std::optional<double> compile_ns;
  std::vector<double> values;
  std::map<std::string, double> phases_ns;
  Variables versions;
  /// Set if it printed no results, so that its steps were taken from a recording.
  std::optional<analyzers::StepSource> recorded_steps;
};

/// One variant in one case.
struct Entry {
  Variant variant;
  process::Command command;
  /// It runs for longer. There is none for a floor in native code, which is all compute.
  std::optional<process::Command> profiled_command;
  /// Why it was not run, or how it failed, with the remedy.
  std::string skipped;
  std::string failure;
  /// The end of what it printed as it failed.
  std::vector<std::string> last_output;
  /// One for each round.
  std::vector<Timing> timings;
  std::optional<analyzers::Report> profile;
  std::string profile_failure;

  [[nodiscard]] bool can_run() const { return skipped.empty() && failure.empty(); }
  [[nodiscard]] bool is_measured() const { return can_run() && !timings.empty(); }
};

/// A workload with one set of arguments.
struct Case {
  std::string workload;
  std::string description;
  /// The user's file that defines it; empty for ours.
  std::string source;
  double tolerance = 0;
  /// Beyond the workload's own. In a sweep the last two are its option and value.
  Words arguments;  // to be shown and stored, so with secrets masked
  bool is_swept = false;
  std::vector<Entry> entries;

  /// "mlp --batch 16"
  [[nodiscard]] std::string name() const {
    std::string name = workload;
    for (const std::string& argument : arguments) name += " " + argument;
    return name;
  }
};

struct Results {
  std::string time;  // in UTC, as ISO 8601
  experiment::Machine machine;
  Settings settings;
  std::vector<Case> cases;
};

}  // namespace gapscope::workloads
