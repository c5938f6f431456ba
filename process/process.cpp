#include "process/process.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "process/cleanup.h"
#include "process/interrupts.h"
#include "process/spawn.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/host.h"

namespace gapscope::process {
namespace {

pid_t start(const Command& command, const CapturedOutput& output, const CapturedOutput& errors) {
  Spawner spawner;
  spawner.redirect(output.descriptor(), errors.descriptor());
  if (!command.folder.empty()) spawner.work_in(command.folder);
  // In our session, a stopped group would be hung up at our death, and its tree would fall apart
  // before the cleanup process has seen it.
  spawner.use_new_session();
  std::map<std::string, std::string> environment = command.environment;
  environment.merge(CleanupProcess::mark());
  const pid_t pid = spawner.spawn(command.words, environment, "check the command and PATH");
  CleanupProcess::kill_at_end(pid);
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

Child::Child(const Command& command)
    : start_ns_(spool::now_ns()),
      pid_(start(command, output_, errors_)),
      tree_(pid_),
      end_signal_(static_cast<int>(syscall(__NR_pidfd_open, pid_, 0))) {
  // It may print them as it fails.
  learn_secrets(command.words);
  for (const auto& [name, value] : command.environment)
    learn_secrets(std::array{fmt::format("{}={}", name, value)});
}

bool Child::wait_for(int64_t ns) {
  if (has_ended()) return true;
  // Before Linux 5.3 there is nothing to wait on.
  if (!end_signal_) ns = std::min(ns, kMillisecondNs);
  pollfd ending{end_signal_.get(), POLLIN};
  const timespec timeout{ns / kSecondNs, ns % kSecondNs};
  ppoll(&ending, 1, &timeout, nullptr);
  InterruptWatch::throw_if_any();
  output_.trim();
  errors_.trim();
  // Leaves the process uncollected, so that its id still names its group and no other.
  siginfo_t info{};
  if (waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
      info.si_pid != 0) {
    end_ns_ = spool::now_ns();
  }
  return has_ended();
}

bool Child::stop_if_running() {
  if (!tree_.stop_if_running()) return false;
  stopped_since_ns_ = spool::now_ns();
  return true;
}

void Child::resume_on(int cpu) {
  if (stopped_since_ns_ == 0 || is_collected_) return;
  stops_.push_back({std::exchange(stopped_since_ns_, 0), spool::now_ns()});
  stopped_ns_ += stops_.back().duration_ns();
  tree_.resume_on(cpu);
}

int64_t Child::used_ns() const {
  const int64_t until_ns = has_ended() ? end_ns_ : stopped_since_ns_;
  return (until_ns != 0 ? until_ns : spool::now_ns()) - start_ns_ - stopped_ns_;
}

void Child::kill() {
  if (std::exchange(is_collected_, true)) return;
  end_ns_ = start_ns_ + stopped_ns_ + used_ns();
  tree_.kill_all();
  waitpid(pid_, &wait_status_, 0);
}

Outcome Child::finish() {
  kill();
  return {.wait_status = wait_status_, .output = output_.text(), .errors = errors_.text()};
}

Outcome run_captured(const Command& command) {
  // Seldom enough not to disturb it.
  constexpr int64_t kLookEveryNs = 100 * kMillisecondNs;
  const int64_t limit_ns = std::chrono::nanoseconds(command.time_limit).count();
  const InterruptWatch interrupts;
  Child child(command);
  bool timed_out = false;
  while (!timed_out) {
    const int64_t left_ns = limit_ns > 0 ? limit_ns - child.used_ns() : kLookEveryNs;
    if (child.wait_for(std::clamp<int64_t>(left_ns, 0, kLookEveryNs))) break;
    timed_out = left_ns <= 0;
  }
  Outcome outcome = child.finish();
  outcome.timed_out = timed_out;
  return outcome;
}

std::vector<std::string> in_shell(const std::string& line) {
  // Unlike dash, bash becomes its last command, which is then recorded even with no framework.
  if (access("/bin/bash", X_OK) == 0) return {"/bin/bash", "-o", "pipefail", "-c", line};
  return {"/bin/sh", "-c", line};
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

}  // namespace gapscope::process
