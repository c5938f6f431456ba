// Cleans up after us however we end, also by SIGKILL.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>

#include "base/file_descriptor.h"

namespace gapscope::process {

/// A process apart from ours, `gs-guardian`. When this object or our process ends, it kills
/// whatever we started meanwhile, and then removes the folders that it was told of. There is one at
/// a time, made while we have one thread; without one, the static functions do nothing.
class CleanupProcess {
 public:
  /// Throws InputError.
  CleanupProcess();
  CleanupProcess(const CleanupProcess&) = delete;
  CleanupProcess& operator=(const CleanupProcess&) = delete;
  /// Waits until all is cleaned up.
  ~CleanupProcess();

  /// With all its descendants.
  static void kill_at_end(pid_t process);
  static void remove_at_end(const std::filesystem::path& folder);

  /// A command's environment gets this variable, by which its orphans are found.
  static std::map<std::string, std::string> mark();

 private:
  std::string variable_;
  FileDescriptor channel_;
  pid_t pid_ = 0;
};

}  // namespace gapscope::process
