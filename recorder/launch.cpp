#include "recorder/launch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <cstring>

#include "base/error.h"
#include "recorder/recorder.h"
#include "trace/spool/asan_options.h"
#include "trace/spool/host.h"

namespace gapscope::recorder {

namespace fs = std::filesystem;

namespace {

bool is_preloadable(const std::string& path) {
  return path.starts_with('/') && path.find_first_of(" :") == std::string::npos;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Whoever can write there chooses the code that the program loads.
bool make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), 0700);
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & 0022) == 0;
}

}  // namespace

fs::path preloadable_path(const fs::path& collector) {
  if (is_preloadable(collector)) return collector;
  const std::string cache = variable("XDG_CACHE_HOME");
  const std::string name = fmt::format("{:x}", std::hash<std::string>()(collector));
  for (const fs::path& folder :
       {(cache.empty() ? fs::path(variable("HOME")) / ".cache" : fs::path(cache)) /
            "gapscope/preload",
        fs::path(fmt::format("/tmp/gapscope.{}", geteuid()))}) {
    const fs::path link = folder / name / collector.filename();
    if (!is_preloadable(link) || !make_private_folder(folder)) continue;
    std::error_code error;
    fs::create_directory(link.parent_path(), error);
    fs::create_symlink(collector, link, error);
    if (fs::equivalent(link, collector, error)) return link;
  }
  throw InputError(fmt::format(
      "LD_PRELOAD cannot hold {}, which has a space or a colon, and no link to it could be made; "
      "set XDG_CACHE_HOME to a writable folder with neither",
      collector.string()));
}

std::map<std::string, std::string> preloading_environment(const fs::path& collector,
                                                          const SpoolFolder& folder) {
  std::string preload = preloadable_path(collector);
  if (const char* others = std::getenv("LD_PRELOAD"); others != nullptr && *others != '\0') {
    preload = std::string(others) + ":" + preload;
  }
  return {
      {"LD_PRELOAD", preload},
      {spool::kAsanVariable, spool::asan_options_for_preloading(std::getenv(spool::kAsanVariable))},
      {spool::kFolderVariable, folder.path()},
      {spool::kLauncherVariable, std::to_string(getpid())}};
}

void detach_from_streams() {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, stream);
}

RecorderProcess::RecorderProcess(const fs::path& output, const SpoolFolder& folder,
                                 Measuring measuring, const std::function<void()>& prepare) {
  std::array<int, 2> ends{-1, -1};
  const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  channel_ = FileDescriptor(ends[0]);
  FileDescriptor theirs(ends[1]);
  const pid_t launcher = getpid();
  if (connected) pid_ = fork();
  if (!connected || pid_ < 0)
    throw InputError(fmt::format("cannot start the recorder: {}", std::strerror(errno)));
  if (pid_ > 0) {
    theirs = {};
    char ready = 0;
    while (read(channel_.get(), &ready, 1) < 0 && errno == EINTR) {
    }
    return;
  }
  channel_ = {};
  setsid();
  detach_from_streams();
  try {
    if (prepare) prepare();
    std::optional<Recorder> recorder(std::in_place, output, folder);
    send(theirs.get(), "", 1, MSG_NOSIGNAL);
    ProcessIdentity root;
    if (read(theirs.get(), &root, sizeof(root)) == sizeof(root)) {
      theirs = {};
      recorder->on_stall([&] {
        folder.note_stall();
        // It wakes to look after its children.
        if (getppid() == launcher) kill(launcher, SIGCHLD);
      });
      recorder->run(root, measuring);
    } else {
      recorder.reset();
      abandon_trace(output, folder);
    }
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

void RecorderProcess::follow(pid_t program) {
  const ProcessIdentity root{program, spool::process_start_ticks(program)};
  send(channel_.get(), &root, sizeof(root), MSG_NOSIGNAL);
  channel_ = {};
}

pid_t fork_recorder(const fs::path& output, const SpoolFolder& folder, pid_t program) {
  RecorderProcess recorder(output, folder, Measuring::never);
  recorder.follow(program);
  return recorder.pid();
}

}  // namespace gapscope::recorder
