// `gapscope bench`: how fast is each way to compute a workload, and where does the difference lie?
//
// A catalog (catalog.h) lists workloads and their variants, and plan.h makes commands of those that
// were asked for. The Runner times them in paired rounds, by the line of results that each process
// prints (result_line.h), and then profiles each once. comparison.h sets the variants against each
// other, and divides each gain as their profiles do. The results go to a document (layout.h), to
// Google Benchmark's JSON (benchmark_json.h) and into the history (history.h).
#pragma once

#include <functional>

#include "workloads/harness/results.h"

namespace gapscope::workloads {

/// Runs cases in fresh processes: in rounds of every variant, in a new order each time, and then
/// once each under the profiler.
class Runner {
 public:
  /// Told of each process before it starts, with the share of all that have ended.
  using Announce = std::function<void(const std::string& task, double share_done)>;

  /// `gapscope` is the executable that records. Profiles are left in `traces`, and other recordings
  /// pass through `scratch`.
  Runner(Settings settings, std::filesystem::path gapscope, std::filesystem::path traces,
         std::filesystem::path scratch, Announce announce);

  /// A variant that fails is left out of the later rounds, and the others go on. If it is
  /// interrupted, `cases` keeps only those that were finished.
  void run(std::vector<Case>& cases);

 private:
  void measure(Case& of);
  [[nodiscard]] Timing time_once(Entry& entry) const;
  [[nodiscard]] analyzers::Report record(process::Command command,
                                         const std::filesystem::path& trace, Entry& entry) const;
  void announce(const Case& of, const Entry& entry, std::string_view task);

  Settings settings_;
  std::filesystem::path gapscope_;
  std::filesystem::path traces_;
  std::filesystem::path scratch_;
  Announce announce_;
  int64_t processes_in_all_ = 0;
  int64_t processes_done_ = 0;
};

}  // namespace gapscope::workloads
