// One run of a command under the collector, which can take turns.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "process/process.h"
#include "recorder/spool/folder.h"
#include "recorder/spool/reader.h"
#include "trace/model/trace.h"

namespace gapscope::experiment {

struct FinishedRun {
  /// Neither holds the time in which it was stopped.
  Trace trace;
  int64_t wall_ns = 0;
  int64_t end_ns = 0;  // on the trace's clock
  bool ran_while_stopped = false;
  /// What `progress` gave, by the time.
  std::map<int64_t, int64_t> progress;
};

class RecordedRun {
 public:
  /// Gives the command to start in place of one that spools into that folder.
  using Launcher = std::function<process::Command(process::Command, const std::filesystem::path&)>;

  /// Starts it. Any file at `trace` is replaced.
  RecordedRun(process::Command command, const std::filesystem::path& collector,
              std::filesystem::path trace, const Launcher& launcher = {});
  RecordedRun(const RecordedRun&) = delete;
  RecordedRun& operator=(const RecordedRun&) = delete;
  ~RecordedRun();

  [[nodiscard]] process::Child& child() { return *child_; }

  /// The operators and marks so far, of all its processes.
  int64_t progress();

  /// Kills what is left of it, and gives what it has done.
  FinishedRun finish();

 private:
  void end_recording();

  std::filesystem::path trace_;
  recorder::SpoolFolder folder_;
  std::optional<process::Child> child_;
  pid_t recorder_pid_ = 0;
  std::map<std::filesystem::path, std::unique_ptr<recorder::SpoolReader>> spools_;
  std::map<int64_t, int64_t> progress_;
};

}  // namespace gapscope::experiment
