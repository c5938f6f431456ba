#include "attach/remote/stopped_thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <thread>

#include "attach/remote/process.h"
#include "trace/spool/host.h"

namespace gapscope::attach {
namespace {

/// A thread that waits for a disk or a driver cannot stop until that returns.
constexpr int64_t kLongestStopNs = 100 * kMillisecondNs;

/// The kernel would have such a call return with what it has moved so far.
bool is_in_divisible_call(pid_t tid) {
  constexpr std::array<int64_t, 11> kCalls = {SYS_write,    SYS_writev,   SYS_sendto, SYS_sendmsg,
                                              SYS_sendmmsg, SYS_sendfile, SYS_splice, SYS_recvfrom,
                                              SYS_recvmsg,  SYS_recvmmsg, SYS_ioctl};
  return std::ranges::count(kCalls, spool::integer_or<int64_t>(proc_text(tid, "syscall"), -1)) > 0;
}

StopResult stop_and_visit(pid_t tid, const std::function<void(user_regs_struct&)>& visit) {
  if (is_in_divisible_call(tid)) return StopResult::busy;
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0)
    return errno == ESRCH ? StopResult::busy : StopResult::forbidden;
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  const int64_t deadline_ns = spool::now_ns() + kLongestStopNs;
  siginfo_t stop{};
  // A wait that took the event would also take its signal, were we killed before passing that on.
  constexpr int kOptions = WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL;
  while (waitid(P_PID, static_cast<id_t>(tid), &stop, kOptions) == 0 && stop.si_pid == 0 &&
         spool::now_ns() < deadline_ns)
    std::this_thread::sleep_for(std::chrono::microseconds(10));
  if (stop.si_pid == 0 || stop.si_code != CLD_TRAPPED) return StopResult::busy;
  user_regs_struct registers{};
  const bool is_ours = stop.si_status == (SIGTRAP | PTRACE_EVENT_STOP << 8) &&
                       ptrace(PTRACE_GETREGS, tid, nullptr, &registers) == 0;
  if (is_ours) visit(registers);
  const bool is_signal = stop.si_status >> 8 == 0;
  ptrace(PTRACE_DETACH, tid, nullptr, is_signal ? intptr_t{stop.si_status} : 0);
  return is_ours ? StopResult::done : StopResult::busy;
}

}  // namespace

StopResult while_stopped(pid_t tid, const std::function<void(user_regs_struct&)>& visit) {
  // Ctrl-Z would leave the thread standing with us.
  sigset_t stops;
  sigset_t before;
  sigemptyset(&stops);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) sigaddset(&stops, signal);
  pthread_sigmask(SIG_BLOCK, &stops, &before);
  StopResult result{};
  // Only its tracer's end lets go of a thread that has not stopped.
  std::thread([&] { result = stop_and_visit(tid, visit); }).join();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

}  // namespace gapscope::attach
