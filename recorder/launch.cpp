#include "recorder/launch.h"

#include <fcntl.h>

#include "recorder/recorder.h"
#include "trace/spool/host.h"

namespace gapscope::recorder {

namespace fs = std::filesystem;

std::map<std::string, std::string> preloading_environment(const fs::path& collector,
                                                          const SpoolFolder& folder) {
  // LD_PRELOAD is a list with no way to quote its separators.
  std::string preload = collector;
  if (preload.find_first_of(" :") != std::string::npos) {
    preload = folder.path() / "libgapscope.so";
    fs::create_symlink(collector, preload);
  }
  if (const char* others = std::getenv("LD_PRELOAD"); others != nullptr && *others != '\0') {
    preload = std::string(others) + ":" + preload;
  }
  return {{"LD_PRELOAD", preload},
          {spool::kFolderVariable, folder.path()},
          {spool::kLauncherVariable, std::to_string(getpid())}};
}

void detach_from_streams() {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, stream);
}

pid_t fork_recorder(const fs::path& output, const SpoolFolder& folder, pid_t program) {
  const ProcessIdentity root{program, spool::process_start_ticks(program)};
  const pid_t pid = fork();
  if (pid != 0) return pid;
  setsid();
  detach_from_streams();
  try {
    Recorder(output, folder).run(root);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace gapscope::recorder
