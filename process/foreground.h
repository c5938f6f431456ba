#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/file_descriptor.h"

namespace gapscope::process {

/// The profiled program. To it and to whoever started us, it is as if we were not in between: it
/// has our standard streams, gets each signal exactly once, and its end becomes ours.
class ForegroundProgram {
 public:
  /// Throws InputError if the command cannot be started.
  ForegroundProgram(const std::vector<std::string>& command,
                    const std::map<std::string, std::string>& environment);

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Passes signals on until the program ends. `look_after_others` is called when another child of
  /// ours may have ended.
  void wait(const std::function<void()>& look_after_others);

  /// Returns the program's exit code, or dies of the signal that it died of.
  [[nodiscard]] int end_likewise() const;

 private:
  void start_witness();
  [[nodiscard]] bool reached_whole_group(int signal) const;

  sigset_t relayed_{};
  sigset_t original_mask_{};
  pid_t pid_ = 0;
  pid_t witness_pid_ = 0;
  FileDescriptor witness_;
  int status_ = 0;
};

}  // namespace gapscope::process
