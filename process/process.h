// Starting, stopping, continuing, waiting for and cleaning up after a tree of processes.
//
// A command is seldom one process: a shell starts torchrun, which starts ranks in groups of their
// own, which fork loader workers. All must stand still together, and none may outlive us. There are
// two ways to run one:
//
// - A Child is for measuring. It has a session of its own and no terminal, and what it prints is
//   kept. It is stopped, continued and killed with all its descendants (tree.h). A wait for it
//   throws on Ctrl-C (interrupts.h), and if we are killed, a second process ends it (cleanup.h).
// - A ForegroundProgram (foreground.h) is the user's own run. It has our terminal and our signals,
//   and is never killed by us.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_descriptor.h"
#include "base/interval.h"
#include "process/captured_output.h"
#include "process/tree.h"

namespace gapscope::process {

struct Command {
  std::vector<std::string> words;
  /// Added to our own environment.
  std::map<std::string, std::string> environment;
  /// Ours, if empty.
  std::filesystem::path folder;
  /// Zero for none.
  std::chrono::milliseconds time_limit{};
};

struct Outcome {
  int wait_status = 0;
  bool timed_out = false;
  /// The last few megabytes of each.
  std::string output;
  std::string errors;

  [[nodiscard]] bool succeeded() const { return wait_status == 0 && !timed_out; }
  /// "exited with code 3", "died of signal 11 (Segmentation fault)" or "ran out of time".
  [[nodiscard]] std::string ending() const;
};

/// A running command. It has no input and no terminal, and its descendants are ended with it. Its
/// times are on CLOCK_MONOTONIC.
class Child {
 public:
  /// Throws InputError if it cannot be started. The time limit is the caller's to keep.
  explicit Child(const Command& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Returns whether it has ended, which cuts the wait short. Throws Interrupted.
  bool wait_for(int64_t ns);
  /// As far as a wait has seen.
  [[nodiscard]] bool has_ended() const { return end_ns_ != 0; }
  [[nodiscard]] std::string output_so_far() const { return output_.text(); }

  /// As ProcessTree's, but they keep account of the time.
  bool stop_if_running();
  void resume_on(int cpu);

  [[nodiscard]] int64_t start_ns() const { return start_ns_; }
  /// How long it has been let run.
  [[nodiscard]] int64_t used_ns() const;
  /// The times in which it stood stopped, in order.
  [[nodiscard]] const std::vector<Interval>& stops() const { return stops_; }

  /// Kills what is left of it.
  void kill();
  /// Likewise, and tells how it ended.
  Outcome finish();

 private:
  CapturedOutput output_;
  CapturedOutput errors_;
  int64_t start_ns_;
  pid_t pid_;
  ProcessTree tree_;
  FileDescriptor end_signal_;
  int64_t end_ns_ = 0;
  int64_t stopped_since_ns_ = 0;
  int64_t stopped_ns_ = 0;
  std::vector<Interval> stops_;
  bool is_collected_ = false;
  int wait_status_ = 0;
};

/// Runs a Child to its end or its time limit. Throws Interrupted on SIGINT, SIGTERM or SIGHUP.
Outcome run_captured(const Command& command);

/// The words that run a line of shell, which fails if any part of a pipeline does.
std::vector<std::string> in_shell(const std::string& line);

/// The last `count` lines that are not blank, without their line ends and with secrets masked.
std::vector<std::string> last_lines(std::string_view text, size_t count);

}  // namespace gapscope::process
