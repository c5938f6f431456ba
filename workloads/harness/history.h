// Results as they accumulate, in a SQLite file. docs/bench.md explains its tables.
#pragma once

#include "trace/store/sqlite.h"
#include "workloads/harness/results.h"

namespace gapscope::workloads {

/// The runs of one case on one kind of machine, which alone can be compared; the oldest first.
struct Trend {
  struct Run {
    std::string time;
    std::map<std::string, Estimate> step_ns;  // by variant
    Variables versions;
  };
  std::string workload;
  std::string name;
  std::string source;
  std::string device;
  std::string hardware;
  Words variants;
  std::vector<Run> runs;

  [[nodiscard]] bool is_of(const Case& of, const Results& results) const;
};

/// Under $XDG_DATA_HOME.
std::filesystem::path default_history_path();

/// Throws InputError, and leaves the file as it is, if it is not a history or is a later release's.
class History {
 public:
  /// To write, it is created if need be.
  History(const std::filesystem::path& path, sqlite::Database::Mode mode);

  void add(const Results& results);
  /// Each with its latest runs.
  std::vector<Trend> trends();

 private:
  sqlite::Database database_;
};

}  // namespace gapscope::workloads
