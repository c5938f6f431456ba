#include "collector/jax/kernel_windows.h"

#include "collector/core/events.h"
#include "collector/core/monitor.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/jax/executor.h"
#include "trace/spool/host.h"

namespace gapscope::collector::jax::kernel_windows {
namespace {

constexpr int64_t kMostKernels = 20'000;
constexpr int64_t kEnoughKernels = 400;
constexpr int64_t kEnoughKernelsWhenFull = 4'000;
/// What XLA records of a dispatch itself is as much as for this many kernels.
constexpr int64_t kKernelsPerDispatch = 8;
/// With an executor that is never idle, a window ends in the middle of a run, after this many.
constexpr int64_t kEnoughRuns = 8;
constexpr int64_t kLongestWindowNs = kSecondNs;
constexpr double kPeekShareWhenFull = 0.05;
/// XLA's profiler makes the shortest calls several times as long.
constexpr double kShareWhenFull = 0.2;

enum class State : uint8_t { off, closed, changing, open };

struct Driver {
  Object* open = nullptr;
  Object* close = nullptr;
  Object* peek = nullptr;
};

struct Window {
  int64_t opened_ns = 0;
  int64_t inherited_kernels = 0;
  int64_t kernels = 0;
  int64_t runs = 0;
};

Driver driver;
State state = State::off;
Window window;
int64_t due_ns = 0;
int64_t peek_due_ns = 0;
/// So that a short program has all its kernels.
int64_t free_when_full_ns = 100 * kMillisecondNs;

/// A new reference to what the profiler collected, or null. It must not be left running.
Object* stop_profiler() {
  if (Object* xspace = objects.object_call_no_args(driver.close)) return xspace;
  discard_error();
  return objects.object_call_no_args(driver.close);
}

void open() {
  state = State::changing;  // the driver may let another thread run
  const int64_t start_ns = spool::now_ns();
  const Reference opened(objects.object_call_no_args(driver.open));
  if (!opened || objects.object_is_true(opened.get()) != 1) {
    const Reference half_opened(stop_profiler());
    state = opened ? State::off : State::closed;
    return;
  }
  executor::add_window_edge(start_ns, true, {});
  window = {start_ns, executor::queued_kernels()};
  state = State::open;
}

bool has_enough() {
  const int64_t enough = settings().full ? kEnoughKernelsWhenFull : kEnoughKernels;
  return (window.kernels >= enough || spool::now_ns() - window.opened_ns > kLongestWindowNs) &&
         (!executor::is_busy() || window.runs >= kEnoughRuns);
}

void record_own_time(int64_t start_ns) {
  record_event({.time_ns = start_ns,
                .end_ns = spool::now_ns(),
                .bytes = -1,
                .kind = EventKind::range,
                .role = Role::profiler},
               "gapscope: collecting XLA's kernels");
}

}  // namespace

void drive_with(Object* open, Object* close, Object* peek) {
  replace_reference(driver.open, open);
  replace_reference(driver.close, close);
  replace_reference(driver.peek, peek);
  state = State::closed;
}

bool is_open() { return state == State::open; }

bool is_due(int64_t now_ns) {
  return state == State::closed && executor::is_watched && now_ns >= due_ns &&
         !recording_is_paused.load(std::memory_order_relaxed) &&
         !budget_is_in_debt.load(std::memory_order_relaxed);
}

void before_dispatch(const Function& function) {
  const int64_t kernels = function.most_kernels + kKernelsPerDispatch;
  if (is_open() &&
      (window.inherited_kernels + window.kernels + kernels > kMostKernels || has_enough())) {
    close();
  }
  if (is_due(spool::now_ns()) && executor::queued_kernels() + kernels <= kMostKernels) open();
  window.kernels += kernels;
  ++window.runs;
}

void before_wait() {
  const int64_t start_ns = spool::now_ns();
  if (!is_due(start_ns) || start_ns < peek_due_ns || executor::queued_kernels() <= kMostKernels) {
    return;
  }
  open();
  if (!is_open()) return;
  const Reference peeked(objects.object_call_no_args(driver.peek));
  record_own_time(start_ns);
  close();
  const auto spent_ns = static_cast<double>(spool::now_ns() - start_ns);
  if (settings().full) peek_due_ns = start_ns + static_cast<int64_t>(spent_ns / kPeekShareWhenFull);
}

void close() {
  if (!is_open()) return;
  state = State::changing;
  const int64_t start_ns = spool::now_ns();
  const int64_t start_cpu_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const Reference xspace(stop_profiler());
  Buffer bytes{};
  if (xspace && objects.object_get_buffer(xspace.get(), &bytes, 0) != 0) discard_error();
  executor::add_window_edge(
      start_ns, false,
      {reinterpret_cast<const char*>(bytes.data), static_cast<size_t>(bytes.bytes)});
  objects.buffer_release(&bytes);
  record_own_time(start_ns);

  // Recording the kernels has cost about as much again.
  const int64_t cost_ns = 2 * (spool::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns);
  if (Thread* thread = this_thread()) thread->cost.background_ns.add(cost_ns);
  const int64_t free_ns = settings().full ? std::min(cost_ns, free_when_full_ns) : 0;
  free_when_full_ns -= free_ns;
  const double share =
      settings().full ? kShareWhenFull : settings().budget / 3 / sample_stride.load();
  const double pause_ns = static_cast<double>(cost_ns - free_ns) / std::max(share, 1e-6);
  due_ns = window.opened_ns + static_cast<int64_t>(pause_ns);
  state = State::closed;
}

void abandon() { state = State::off; }

}  // namespace gapscope::collector::jax::kernel_windows
