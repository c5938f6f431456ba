// The workloads of a TOML file: our own catalog, or a user's.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/finding.h"

namespace gapscope::workloads {

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

/// One way to compute a workload. It has either a `program` or a `command`.
struct Variant {
  std::string name;
  /// It takes our options and prints a line of results.
  std::filesystem::path program;
  std::string interpreter;
  /// It is run as it stands.
  Words command;
  /// The command is one word, for the shell.
  bool is_shell_line = false;
  Words arguments;
  Variables environment;
  Words modules;
  Words devices;  // all, if empty
  /// The variant of which it is the compiled or tuned form, and that one's findings that it mends.
  /// With no list it compiles the whole step.
  std::string improves;
  std::optional<std::vector<analyzers::FindingKind>> fixes;
  bool is_floor = false;
  bool is_quick = false;

  [[nodiscard]] bool needs_python() const {
    return interpreter.empty() && program.extension() == ".py";
  }
  [[nodiscard]] bool is_native_floor() const {
    return is_floor && !program.empty() && interpreter.empty() && !needs_python();
  }
};

struct Sweep {
  std::string option;
  Words values;
};

struct Workload {
  std::string name;
  std::string description;
  double tolerance = 1e-4;
  Words arguments;
  std::optional<Sweep> sweep;
  std::vector<Variant> variants;
};

struct Catalog {
  /// Its workloads run in its folder.
  std::filesystem::path path;
  bool is_ours = false;
  /// The command that installs each module.
  Variables install;
  std::vector<Workload> workloads;
};

/// Throws InputError with the line of the first mistake.
Catalog read_catalog(const std::filesystem::path& path);

}  // namespace gapscope::workloads
