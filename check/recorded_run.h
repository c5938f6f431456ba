// One run of a shell command under the collector, which can be stopped and resumed.
#pragma once

#include <optional>

#include "base/interval.h"
#include "recorder/spool/folder.h"
#include "recorder/spool/reader.h"
#include "trace/model/trace.h"
#include "workloads/harness/process.h"
#include "workloads/harness/process_tree.h"

namespace gapscope::check {

struct RunRequest {
  std::string side;  // "base" or "head", for messages
  std::string command;
  std::filesystem::path collector;
  std::filesystem::path trace;
  std::map<std::string, std::string> environment;
};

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
  explicit RecordedRun(RunRequest request);
  RecordedRun(const RecordedRun&) = delete;
  RecordedRun& operator=(const RecordedRun&) = delete;
  ~RecordedRun();

  /// Returns whether it has ended, which cuts the wait short.
  bool wait_for(int64_t ns);
  [[nodiscard]] bool has_ended() const { return end_ns_ != 0; }

  bool stop_if_running();
  void resume_on(int cpu);

  /// The operators and marks so far, of all its processes.
  int64_t progress();

  /// How long it has been let run.
  [[nodiscard]] int64_t used_ns() const;

  /// After its end. Throws InputError with its stderr and `advice` if it failed.
  void check_success(std::string_view advice);
  /// After `check_success`.
  FinishedRun finish();
  /// Kills it, and gives what it has done so far.
  FinishedRun cut_off();

 private:
  void end_recording();

  RunRequest request_;
  recorder::SpoolFolder folder_;
  std::optional<workloads::Child> child_;
  workloads::ProcessTree tree_{0};
  FileDescriptor end_signal_;
  pid_t recorder_pid_ = 0;
  int64_t start_ns_ = 0;
  int64_t end_ns_ = 0;
  int64_t stopped_since_ns_ = 0;
  int64_t stopped_ns_ = 0;
  std::vector<Interval> stops_;
  std::map<std::filesystem::path, std::unique_ptr<recorder::SpoolReader>> spools_;
  std::map<int64_t, int64_t> progress_;
};

}  // namespace gapscope::check
