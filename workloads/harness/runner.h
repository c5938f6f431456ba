#pragma once

#include <functional>
#include <random>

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
  [[nodiscard]] analyzers::Report record(Command command, const std::filesystem::path& trace,
                                         Entry& entry) const;
  void announce(const Case& of, const Entry& entry, std::string_view task);

  Settings settings_;
  std::filesystem::path gapscope_;
  std::filesystem::path traces_;
  std::filesystem::path scratch_;
  Announce announce_;
  std::mt19937 random_{std::random_device()()};
  int64_t processes_in_all_ = 0;
  int64_t processes_done_ = 0;
};

}  // namespace gapscope::workloads
