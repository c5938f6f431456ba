#include "collector/sampler/cpu_timer.h"

#include <sched.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <algorithm>
#include <cerrno>

#include "collector/arch/arch.h"
#include "collector/core/language.h"
#include "collector/core/monitor.h"
#include "collector/core/own_tid.h"
#include "collector/core/symbols.h"
#include "collector/sampler/sample.h"
#include "trace/spool/host.h"

namespace gapscope::collector::sampler {
namespace {

constexpr int kSignal = SIGURG;

/// The kernel checks CPU timers at its tick, so with an interval this short each tick that finds
/// the thread running is a sample, and all samples weigh the same.
constexpr int64_t kEveryTickNs = 250 * kMicrosecondNs;
/// A kernel that ticks more often would make sampling cost several percent.
constexpr int64_t kLeastSpacingNs = 3 * kMillisecondNs;

/// What the handler cannot time: firing the timer, delivering the signal and returning from it.
constexpr int64_t kDeliveryNs = 8 * kMicrosecondNs;
/// A handler that took longer was preempted.
constexpr int64_t kLongestHandlerNs = 250 * kMicrosecondNs;

constexpr const char* kSignalTaken =
    "SIGURG, the signal by which gapscope samples, was taken over, so running code was not sampled "
    "from then on";

std::atomic<pid_t> sampling_pid{0};
std::atomic<const char*> problem{nullptr};
std::atomic<int> timers_stride{1};
std::atomic<bool> samples_every_tick{false};
std::atomic<int64_t> kernel_tick_ns{0};

/// 0 where the coarse clock does not tell it, as under gVisor.
int64_t read_kernel_tick_ns() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec >= kMillisecondNs ? tick.tv_nsec : 0;
}

struct Period {
  /// Between two samples of a thread that keeps running; 0 if it is not known.
  int64_t spacing_ns;
  int64_t interval_ns;
};

Period present_period() {
  const int64_t tick_ns = kernel_tick_ns.load();
  const bool skips_ticks = tick_ns > 0 && !samples_every_tick.load();
  const int64_t ticks =
      skips_ticks ? timers_stride.load() * ((kLeastSpacingNs + tick_ns - 1) / tick_ns) : 1;
  return {ticks * tick_ns, ticks > 1 ? ticks * tick_ns : kEveryTickNs};
}

void arm(int32_t timer) {
  const int64_t interval_ns = present_period().interval_ns;
  // The first comes at any point of the interval, or brief threads would never have one.
  const itimerspec period{{0, interval_ns}, {0, 1 + spool::now_ns() % interval_ns}};
  syscall(SYS_timer_settime, timer, 0, &period, nullptr);
}

/// The signal waits for a system call's end, so a long write would get one sample for all its time.
void note_missed_samples(int64_t overruns, spool::SampleRecord& sample) {
  // A thread that runs in bursts also misses a tick or two by chance.
  constexpr int64_t kLeastMissed = 2;
  if (!arch::is_back_from_system_call(sample.registers)) return;
  const Period period = present_period();
  if (period.spacing_ns == 0) return;
  const int64_t missed =
      ((overruns + 1) * period.interval_ns + period.spacing_ns / 2) / period.spacing_ns - 1;
  if (missed < kLeastMissed) return;
  sample.missed = static_cast<uint32_t>(missed);
  sample.missed_spacing_ns = static_cast<uint32_t>(period.spacing_ns);
}

int libc_sigaction(int number, const struct sigaction* action, struct sigaction* previous) {
  // No guarded static: this may first be called from a signal handler or before our constructor.
  static std::atomic<decltype(&sigaction)> cached{nullptr};
  auto* next = cached.load(std::memory_order_relaxed);
  if (next == nullptr) {
    find_symbol(RTLD_NEXT, "sigaction", next);
    cached.store(next, std::memory_order_relaxed);
  }
  return next(number, action, previous);
}

void on_tick(int /*number*/, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER || recording_is_paused.load()) return;
  Thread* thread = this_threads_slot != nullptr ? this_threads_slot : adopted_slot_of(own_tid());
  if (thread == nullptr || thread->tid.load() <= 0) return;
  const int hosts_errno = errno;
  spool::SampleRecord sample{.time_ns = spool::now_ns(),
                             .system_call = -1,
                             .left_out = static_cast<uint32_t>(timers_stride.load() - 1),
                             .between_windows = window_is_open.load() ? 0U : 1U};
  thread->cpu.store(sched_getcpu(), std::memory_order_relaxed);
  arch::read_registers(*static_cast<ucontext_t*>(context), sample.registers);
  note_missed_samples(info->si_overrun, sample);
  // A pool's thread gets a new state each time that it enters Python.
  if (thread->interpreter_state.load(std::memory_order_relaxed) == 0 || thread->is_pooled.load()) {
    if (const auto find_frames = current_language.load()->find_frames) find_frames(*thread);
  }
  if (std::byte* end = copy_stacks(*thread, thread->samples, sample)) {
    // A sample also costs the program the caches that it fills.
    const int64_t own_ns = std::min(spool::now_ns() - sample.time_ns, kLongestHandlerNs) * 3 / 2;
    const int64_t unseen_ns = std::min(thread->unseen_ns.exchange(0), kMillisecondNs);
    sample.cost_ns = static_cast<int32_t>(own_ns + kDeliveryNs + unseen_ns);
    thread->samples.commit(sample, end);
    thread->cost.signals_ns.add(sample.cost_ns);
  }
  errno = hosts_errno;
}

bool is_ours(const struct sigaction& action) { return action.sa_sigaction == on_tick; }

struct sigaction current_action() {
  struct sigaction action {};
  libc_sigaction(kSignal, nullptr, &action);
  return action;
}

}  // namespace

void start_sampling() {
  const struct sigaction hosts = current_action();
  if (!is_ours(hosts) && hosts.sa_handler != SIG_DFL && hosts.sa_handler != SIG_IGN) {
    problem.store(kSignalTaken);
    return;
  }
  struct sigaction ours {};
  ours.sa_sigaction = on_tick;
  ours.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&ours.sa_mask);  // a handler of the host's might never return to ours
  libc_sigaction(kSignal, &ours, nullptr);
  problem.store(nullptr);
  timers_stride.store(1);
  kernel_tick_ns.store(read_kernel_tick_ns());
  sampling_pid.store(getpid());
  for (Thread* thread : thread_slots()) {
    if (thread->tid.load() > 0) start_cpu_timer(*thread);
  }
}

void stop_sampling() {
  if (sampling_pid.exchange(0) != getpid()) return;
  for (Thread* thread : thread_slots()) stop_cpu_timer(*thread);
  // The default action also discards a signal that is still pending.
  const struct sigaction original {};
  if (is_ours(current_action())) libc_sigaction(kSignal, &original, nullptr);
}

// Timers are made by system call: glibc before 2.34 keeps its wrappers in another library.
void start_cpu_timer(Thread& thread) {
  if (sampling_pid.load() != getpid() || thread.timer.load() != 0) return;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  event._sigev_un._tid = thread.tid.load();
  int32_t timer = 0;
  if (syscall(SYS_timer_create, std::atomic_ref(thread.cpu_clock).load(), &event, &timer) != 0) {
    problem.store("this system refuses CPU timers, so running code was not sampled");
    return;
  }
  arm(timer);
  int32_t none = 0;
  if (!thread.timer.compare_exchange_strong(none, timer + 1)) syscall(SYS_timer_delete, timer);
}

void stop_cpu_timer(Thread& thread) {
  if (const int32_t timer = thread.timer.exchange(0)) syscall(SYS_timer_delete, timer - 1);
}

void set_timers_stride(int stride) {
  // The threads of a pool are judged together, by the samples of one tick.
  const bool has_pool = std::ranges::any_of(
      thread_slots(), [](const Thread* thread) { return thread->is_pooled.load(); });
  if (has_pool || kernel_tick_ns.load() == 0) stride = 1;
  if (stride == timers_stride.load() && has_pool == samples_every_tick.load()) return;
  timers_stride.store(stride);
  samples_every_tick.store(has_pool);
  // The kernel does not give a deleted timer's number out again soon.
  for (const Thread* thread : thread_slots()) {
    if (const int32_t timer = thread->timer.load()) arm(timer - 1);
  }
}

const char* sampling_problem() {
  if (sampling_pid.load() != 0 && !is_ours(current_action())) {
    problem.store(kSignalTaken);
    stop_sampling();
  }
  return problem.load();
}

int sigaction_for_host(int number, const struct sigaction* action, struct sigaction* previous) {
  const bool is_sampling = number == kSignal && sampling_pid.load() == getpid();
  // Lightning puts every signal back as it found it. By default this one is ignored, as it is by
  // us.
  if (is_sampling && action != nullptr && action->sa_handler == SIG_DFL) action = nullptr;
  if (is_sampling && action != nullptr) {
    problem.store(kSignalTaken);
    stop_sampling();
  }
  const int result = libc_sigaction(number, action, previous);
  if (result == 0 && previous != nullptr && is_ours(*previous)) *previous = {};
  return result;
}

}  // namespace gapscope::collector::sampler
