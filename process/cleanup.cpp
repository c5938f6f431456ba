#include "process/cleanup.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "process/tree.h"
#include "trace/spool/host.h"

namespace gapscope::process {
namespace {

namespace fs = std::filesystem;

constexpr int kLookEveryMs = 50;
/// How long a recorder that a command started may take to finish, and to remove its spools.
constexpr int64_t kRecorderGraceNs = 20 * kSecondNs;

const CleanupProcess* current = nullptr;

/// What the cleanup process has been told of.
struct Leftovers {
  std::map<pid_t, uint64_t> start_ticks;  // which tell a process from a later one with its id
  std::vector<fs::path> folders;
};

/// A message is an absolute path, or a process's id and its start.
Leftovers listen_until_end(int channel, pid_t parent) {
  Leftovers leftovers;
  for (std::array<char, PATH_MAX> buffer{};;) {
    // Our parent's forks hold its end of the channel too, so its death need not close it.
    const bool is_orphan = getppid() != parent;
    pollfd message_waits{channel, POLLIN};
    if (poll(&message_waits, 1, is_orphan ? 0 : kLookEveryMs) <= 0) {
      if (is_orphan) return leftovers;
      continue;
    }
    const ssize_t size = recv(channel, buffer.data(), buffer.size(), 0);
    if (size <= 0) return leftovers;
    const std::string_view message(buffer.data(), static_cast<size_t>(size));
    if (message.starts_with('/')) {
      leftovers.folders.emplace_back(message);
    } else {
      leftovers.start_ticks[spool::integer_or<pid_t>(spool::word_at(message, 0), 0)] =
          spool::integer_or<uint64_t>(spool::word_at(message, 1), 0);
    }
  }
}

std::vector<pid_t> processes_with(const std::string& variable) {
  std::vector<pid_t> found;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto process = spool::integer_or<pid_t>(entry->path().filename().native(), 0);
    if (process <= 0) continue;
    std::ifstream environment(entry->path() / "environ", std::ios::binary);
    for (std::string setting; std::getline(environment, setting, '\0');) {
      if (setting.starts_with(variable + "=")) found.push_back(process);
    }
  }
  return found;
}

void clean_up(const Leftovers& leftovers, const std::string& variable) {
  const auto any_still_runs = [&] {
    return std::ranges::any_of(leftovers.start_ticks, [](const auto& known) {
      return spool::process_start_ticks(known.first) == known.second;
    });
  };
  for (const auto& [process, ticks] : leftovers.start_ticks) {
    if (spool::process_start_ticks(process) == ticks) ProcessTree(process).kill_all();
  }
  // What is still dying could write into a folder while we remove it.
  const int64_t deadline_ns = spool::now_ns() + kRecorderGraceNs;
  for (bool is_late = false; !is_late; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    is_late = spool::now_ns() > deadline_ns;
    const std::vector<pid_t> marked = processes_with(variable);
    if (marked.empty() && !any_still_runs()) break;
    for (const pid_t process : marked) {
      if (is_late || !ends_by_itself(process)) ProcessTree(process).kill_all();
    }
  }
  for (const fs::path& folder : leftovers.folders) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }
}

/// It keeps our stdout and stderr, so that whoever reads them to their end finds all cleaned up.
[[noreturn]] void serve(int channel, pid_t parent, const std::string& variable) {
  // What is aimed at our group, or at all that has our name, must not reach it.
  setsid();
  prctl(PR_SET_NAME, "gs-guardian");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) std::signal(signal, SIG_IGN);
  try {
    clean_up(listen_until_end(channel, parent), variable);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

void tell(const FileDescriptor& channel, const std::string& message) {
  while (send(channel.get(), message.data(), message.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

}  // namespace

CleanupProcess::CleanupProcess()
    : variable_(fmt::format("GAPSCOPE_STARTED_BY_{}_{}", getpid(), spool::now_ns())) {
  std::array<int, 2> ends{-1, -1};
  const bool has_channel = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor other_end(ends[1]);
  const pid_t parent = getpid();
  pid_ = has_channel ? fork() : -1;
  if (pid_ < 0) {
    throw InputError(fmt::format("cannot start a process: {}; check `ulimit -n` and `ulimit -u`",
                                 std::strerror(errno)));
  }
  if (pid_ == 0) {
    channel_ = {};
    serve(other_end.get(), parent, variable_);
  }
  current = this;
}

CleanupProcess::~CleanupProcess() {
  current = nullptr;
  shutdown(channel_.get(), SHUT_WR);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void CleanupProcess::kill_at_end(pid_t process) {
  if (current == nullptr || process <= 0) return;
  if (const uint64_t ticks = spool::process_start_ticks(process); ticks != 0)
    tell(current->channel_, fmt::format("{} {}", process, ticks));
}

void CleanupProcess::remove_at_end(const fs::path& folder) {
  if (current != nullptr) tell(current->channel_, fs::absolute(folder));
}

std::map<std::string, std::string> CleanupProcess::mark() {
  if (current == nullptr) return {};
  return {{current->variable_, "1"}};
}

}  // namespace gapscope::process
