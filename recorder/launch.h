// What whoever starts a program must do to have it recorded.
#pragma once

#include <map>
#include <string>

#include "recorder/recorder.h"
#include "recorder/spool/folder.h"

namespace gapscope::recorder {

/// A name of `collector` that LD_PRELOAD can hold, which is a list with no way to quote a space or
/// a colon. If need be it is a link in the user's cache.
std::filesystem::path preloadable_path(const std::filesystem::path& collector);

/// The variables that make a child of ours load `collector` and spool into `folder`.
std::map<std::string, std::string> preloading_environment(const std::filesystem::path& collector,
                                                          const SpoolFolder& folder);

/// A recorder in a session of its own, so that it outlives Ctrl-C and us. If it fails, reading the
/// trace takes over its work and says why.
class RecorderProcess {
 public:
  /// Returns once the trace is open, so that a program which is started next cannot lose it.
  /// `prepare` is called in the recorder's process before that.
  RecorderProcess(const std::filesystem::path& output, const SpoolFolder& folder,
                  Measuring measuring = Measuring::if_needed,
                  const std::function<void()>& prepare = {});

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// If this is never called, the recorder abandons the trace and ends.
  void follow(pid_t program);

 private:
  pid_t pid_ = 0;
  FileDescriptor channel_;
};

/// For a program that runs already. It never measures the CPU, since another program may be being
/// timed when this one ends.
pid_t fork_recorder(const std::filesystem::path& output, const SpoolFolder& folder, pid_t program);

void detach_from_streams();

}  // namespace gapscope::recorder
