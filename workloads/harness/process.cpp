#include "workloads/harness/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/file_descriptor.h"
#include "trace/secrets/secrets.h"
#include "workloads/harness/guardian.h"
#include "workloads/harness/process_tree.h"

namespace gapscope::workloads {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr off_t kKeptBytes = off_t{16} << 20U;

std::atomic<int> stop_signal;

}  // namespace

/// A file and not a pipe, so that we need not run while the command is being timed.
class Capture {
 public:
  Capture() : file_(memfd_create("gapscope-output", MFD_CLOEXEC)) {
    if (!file_)
      throw InputError(fmt::format("cannot keep a command's output: {}", strerror(errno)));
  }

  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// Frees all but the end, so that a talkative command cannot fill the memory.
  void trim() const {
    if (const off_t start = first_kept(); start > 0)
      fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
  }

  [[nodiscard]] std::string text() const {
    const off_t start = first_kept();
    std::string text(static_cast<size_t>(lseek(file_.get(), 0, SEEK_END) - start), '\0');
    const ssize_t count = pread(file_.get(), text.data(), text.size(), start);
    text.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    return text;
  }

 private:
  [[nodiscard]] off_t first_kept() const {
    return std::max<off_t>(0, lseek(file_.get(), 0, SEEK_CUR) - kKeptBytes);
  }

  FileDescriptor file_;
};

namespace {

pid_t spawn(const Command& command, const Capture& output, const Capture& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!command.folder.empty())
    posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // In our session, a stopped group would be hung up at our death, and its tree would fall apart
  // before the guardian has seen it.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  std::signal(SIGCHLD, SIG_DFL);  // ignored, it would leave no exit status to collect
  std::map<std::string, std::string> environment = command.environment;
  environment.merge(Guardian::mark());
  const std::vector<std::string> entries = environment_with(environment);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, command.words.front().c_str(), &actions, &attributes,
                                 pointers_to(command.words).data(), pointers_to(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw InputError(fmt::format("cannot run {}: {}; check the command and PATH",
                                 command.words.front(), std::strerror(error)));
  }
  Guardian::kill_at_end(pid);
  return pid;
}

}  // namespace

std::string Outcome::ending() const {
  if (timed_out) return "ran out of time";
  if (!WIFSIGNALED(wait_status))
    return fmt::format("exited with code {}", WEXITSTATUS(wait_status));
  return fmt::format("died of signal {} ({})", WTERMSIG(wait_status),
                     strsignal(WTERMSIG(wait_status)));
}

StopRequests::StopRequests() {
  for (size_t i = 0; i < kSignals.size(); ++i) {
    former_[i] = std::signal(kSignals[i], [](int signal) { stop_signal = signal; });
    if (former_[i] == SIG_IGN) std::signal(kSignals[i], SIG_IGN);
  }
}

StopRequests::~StopRequests() {
  for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], former_[i]);
}

void StopRequests::throw_if_any() {
  if (stop_signal != 0) throw Interrupted(stop_signal);
}

Child::Child(const Command& command)
    : output_(std::make_unique<Capture>()),
      errors_(std::make_unique<Capture>()),
      pid_(spawn(command, *output_, *errors_)) {
  // It may print them as it fails.
  learn_secrets(command.words);
  for (const auto& [name, value] : command.environment)
    learn_secrets(std::array{fmt::format("{}={}", name, value)});
}

Child::~Child() {
  if (pid_ != 0) collect();
}

// Leaves the process uncollected, so that its id still names its group and no other.
bool Child::has_ended() const {
  output_->trim();
  errors_->trim();
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

int Child::collect() {
  int status = 0;
  ProcessTree(pid_).kill_all();
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

Outcome Child::finish() {
  return {.wait_status = collect(), .output = output_->text(), .errors = errors_->text()};
}

std::vector<std::string> in_shell(const std::string& line) {
  // Unlike dash, bash becomes its last command, which is then recorded even with no framework.
  if (access("/bin/bash", X_OK) == 0) return {"/bin/bash", "-o", "pipefail", "-c", line};
  return {"/bin/sh", "-c", line};
}

Outcome run_captured(const Command& command) {
  const StopRequests stop;
  const Clock::time_point start = Clock::now();
  Child child(command);
  bool timed_out = false;
  while (!child.has_ended() && !timed_out) {
    StopRequests::throw_if_any();
    const Clock::duration so_far = Clock::now() - start;
    timed_out = command.time_limit > 0ms && so_far > command.time_limit;
    // Seldom enough not to disturb it, and often enough to know its length to about 1%.
    std::this_thread::sleep_for(std::clamp<Clock::duration>(so_far / 100, 200us, 100ms));
  }
  const int64_t wall_ns = std::chrono::nanoseconds(Clock::now() - start).count();
  StopRequests::throw_if_any();
  Outcome outcome = child.finish();
  outcome.timed_out = timed_out;
  outcome.wall_ns = wall_ns;
  return outcome;
}

std::vector<std::string> last_lines(std::string_view text, size_t count) {
  std::vector<std::string> lines;
  while (lines.size() < count) {
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    if (text.empty()) break;
    const size_t start = text.find_last_of("\r\n") + 1;
    lines.push_back(masked_command(text.substr(start)));
    text = text.substr(0, start);
  }
  std::ranges::reverse(lines);
  return lines;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : changes) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

}  // namespace gapscope::workloads
