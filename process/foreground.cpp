#include "process/foreground.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "process/spawn.h"

namespace gapscope::process {
namespace {

constexpr std::array kRelayedSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                        SIGUSR1, SIGUSR2, SIGALRM};

/// Slurm and systemd signal the processes of a job one by one.
constexpr timespec kWhileItIsDelivered{0, 250'000'000};

struct Question {
  int signal;
  timespec patience;
};

bool take_signal(const Question& question) {
  sigset_t asked;
  sigemptyset(&asked);
  sigaddset(&asked, question.signal);
  return sigtimedwait(&asked, nullptr, &question.patience) == question.signal;
}

}  // namespace

ForegroundProgram::ForegroundProgram(const std::vector<std::string>& command,
                                     const std::map<std::string, std::string>& environment) {
  sigemptyset(&relayed_);
  for (const int signal : kRelayedSignals) sigaddset(&relayed_, signal);
  sigaddset(&relayed_, SIGCHLD);
  sigprocmask(SIG_BLOCK, &relayed_, &original_mask_);

  const std::string remedy =
      command.front().ends_with(".py")
          ? fmt::format("name the interpreter, as in `gapscope run python {}`", command.front())
          : "check the command and PATH";
  Spawner spawner;
  spawner.use_signal_mask(original_mask_);
  pid_ = spawner.spawn(command, environment, remedy);
}

// A signal does not say whether it was sent to us alone or, as Ctrl-C is, to the whole process
// group, in which case the program has it already. An idle member of the group, the witness,
// can tell.
void ForegroundProgram::start_witness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  witness_ = FileDescriptor(ends[0]);
  const FileDescriptor theirs(ends[1]);
  witness_pid_ = fork();
  if (witness_pid_ != 0) return;
  dup2(theirs.get(), STDIN_FILENO);
  close_files_from(STDOUT_FILENO);
  prctl(PR_SET_NAME, "signal witness");  // or `pkill gapscope` would seem to reach everyone
  for (Question question{}; read(STDIN_FILENO, &question, sizeof(question)) == sizeof(question);) {
    const bool seen = take_signal(question);
    send(STDIN_FILENO, &seen, sizeof(seen), MSG_NOSIGNAL);
  }
  _exit(0);
}

bool ForegroundProgram::reached_whole_group(int signal) const {
  const auto was_witnessed = [&](const Question& question) {
    bool seen = false;
    return send(witness_.get(), &question, sizeof(question), MSG_NOSIGNAL) == sizeof(question) &&
           read(witness_.get(), &seen, sizeof(seen)) == sizeof(seen) && seen;
  };
  if (!was_witnessed({signal, kWhileItIsDelivered})) return false;
  // `timeout` signals its child and then the group, which are one signal to the program.
  if (take_signal({signal, {0, 10'000'000}})) was_witnessed({signal, {}});
  return getpgid(pid_) == getpgrp();
}

void ForegroundProgram::wait(const std::function<void()>& look_after_others) {
  start_witness();
  while (waitpid(pid_, &status_, WNOHANG) == 0) {
    look_after_others();
    const int signal = sigwaitinfo(&relayed_, nullptr);
    if (signal > 0 && signal != SIGCHLD && !reached_whole_group(signal)) kill(pid_, signal);
  }
  shutdown(witness_.get(), SHUT_RDWR);  // a child that was forked since has it open too
  witness_ = {};
  if (witness_pid_ > 0) waitpid(witness_pid_, nullptr, 0);
  // What came too late for the program must not cost it its report. A new Ctrl-C does stop us.
  const timespec at_once{};
  while (sigtimedwait(&relayed_, nullptr, &at_once) > 0) {
  }
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

int ForegroundProgram::end_likewise() const {
  if (!WIFSIGNALED(status_)) return WEXITSTATUS(status_);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(WTERMSIG(status_), SIG_DFL);
  std::raise(WTERMSIG(status_));
  return 128 + WTERMSIG(status_);
}

}  // namespace gapscope::process
