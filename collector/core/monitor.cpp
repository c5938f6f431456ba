#include "collector/core/monitor.h"

#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "collector/core/loader_lock.h"
#include "collector/core/module_extents.h"
#include "collector/core/own_thread.h"
#include "collector/core/own_tid.h"
#include "collector/core/pace.h"
#include "collector/core/probe.h"
#include "collector/core/stop_detector.h"
#include "collector/core/threads.h"
#include "collector/core/window_budget.h"
#include "trace/spool/pause_log.h"

namespace gapscope::collector {
namespace {

constexpr int64_t kMeanTickNs = 4 * kMillisecondNs;
constexpr int kTicksPerClockReading = 4;
constexpr int64_t kSteadyMarks = 100;
constexpr int64_t kBeyondStartUp = int64_t{1} << 48U;

void announce_window(bool open) {
  window_is_open.store(open, std::memory_order_relaxed);
  call_probes(&Probe::on_window, open);
}

void update_event_cost() {
  int64_t cost_ns = kLeastEventCostNs;
  for (const Probe* probe : probes) {
    if (probe->event_cost_ns != nullptr) cost_ns = std::max(cost_ns, probe->event_cost_ns());
  }
  // A needless store would take the cache line from the program's threads.
  if (event_cost_ns.load() != cost_ns) event_cost_ns.store(cost_ns);
}

/// The monitor's thread, while it waits for the loader's lock. Who holds that may in turn be
/// waiting for the GIL of a thread that wants the monitor to end. That thread takes the value and
/// goes on.
std::atomic<pthread_t> waiting_for_loader{0};

/// The monitor's thread holds it whenever it may hold any other lock.
constinit std::mutex at_work;

/// Outlasts a monitor, and is never freed.
ModuleExtents& module_extents() {
  static auto* extents = new ModuleExtents();
  return *extents;
}

/// Running totals over all threads.
struct Totals {
  int64_t time_ns = 0;
  int64_t events_ns = 0;
  int64_t fixed_ns = 0;
  int64_t background_ns = 0;
  int64_t step_marks = 0;
  int64_t operators = 0;
  int64_t waits = 0;
  int64_t imports = 0;
};

/// Its room is reserved by the thread that makes it. A thread that allocates takes one of malloc's
/// few arenas, and the program's threads that then have to share one are slower.
class Monitor {
 public:
  Monitor(const Settings& settings, SpoolFile& spool)
      : spool_(&spool),
        full_(settings.full),
        budget_(settings.budget),
        pauses_(settings.spool_folder) {
    listed_.reserve(ModuleExtents::kUsualModules);
    recording_is_paused.store(false);
    budget_is_in_debt.store(false);
    set_strides(1, 1);
    call_probes(&Probe::count_operators, true);
    follow_pauses();
    set_window(true);
    static_cast<void>(list_new_modules());
    call_probes(&Probe::read_clocks, stream_);
  }

  void follow_pauses() {
    const int64_t now_ns = spool::now_ns();
    pauses_.read();
    pauses_.forget_before(now_ns);
    const bool paused = pauses_.is_paused(now_ns) && pauses_.is_paused(now_ns + spool::kWakingNs);
    if (recording_is_paused.exchange(paused) == paused) return;
    call_probes(&Probe::on_pause, stream_, paused);
    if (!paused) budget_.spend_soon();
    set_window(full_ || budget_.advance(0, {}));
  }

  void run(std::atomic<uint32_t>& must_stop) {
    // A random period cannot fall into step with the program's.
    std::uniform_int_distribution<int64_t> period_ns(kMeanTickNs / 2, kMeanTickNs * 3 / 2);
    for (StopDetector stops; must_stop.load() == 0;) {
      // The time outlasts the thread, or a program that forks often would never be looked at.
      if (due_ns_ == 0) due_ns_ = spool::now_ns() + tick_stride.load() * period_ns(random_);
      const timespec due{due_ns_ / kSecondNs, due_ns_ % kSecondNs};
      syscall(SYS_futex, &must_stop, FUTEX_WAIT_BITSET_PRIVATE, 0, &due, nullptr,
              FUTEX_BITSET_MATCH_ANY);
      const std::optional<spool::StopRecord> stop = stops.after_sleep();
      std::unique_lock lock(at_work);
      note(stop);
      if (must_stop.load() != 0) return;
      if (spool_->header().closed.load() != 0) return stop_for_closed_spool();
      if (!list_new_modules()) return static_cast<void>(lock.release());
      stops.skip();
      tick();
      note(stops.after_work());
    }
  }

  void finish() {
    take_readings();
    set_window(false);
    stream_.close();
  }

 private:
  void tick() {
    due_ns_ = 0;
    call_probes(&Probe::on_tick, stream_);
    update_event_cost();
    charge_displaced_threads();
    add_up_threads();
    if (++ticks_ % kTicksPerClockReading == 0) take_readings();
  }

  /// With no core to spare, a tick takes its time from the program, and as much again in switching
  /// and in cold caches.
  void charge_displaced_threads() {
    const int64_t cpu_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    // The clock starts anew with the thread.
    const int64_t tick_ns = std::max<int64_t>(0, cpu_ns - std::exchange(own_cpu_ns_, cpu_ns));
    const int here = sched_getcpu();
    for (Thread* thread : thread_slots()) {
      if (thread->cpu.load(std::memory_order_relaxed) != here) continue;
      thread->unseen_ns.fetch_add(2 * tick_ns, std::memory_order_relaxed);
      return;
    }
  }

  static void set_strides(int of_ticks, int of_samples, bool importing = false) {
    if (is_importing.load() != importing) is_importing.store(importing);
    tick_stride.store(of_ticks, std::memory_order_relaxed);
    if (sample_stride.load() != of_samples) sample_stride.store(of_samples);
  }

  void note(const std::optional<spool::StopRecord>& stop) {
    if (!stop) return;
    stream_.append(*stop);
    if (!recording_is_paused.load()) call_probes(&Probe::read_clocks, stream_);
    if (stop->time_ns - stop->since_ns >= kSecondNs) budget_.spend_soon();
  }

  void take_readings() {
    follow_pauses();
    if (!recording_is_paused.load()) call_probes(&Probe::read_clocks, stream_);
    spool_->allow_growth();
    call_probes(&Probe::report_problems, stream_);
  }

  void stop_for_closed_spool() {
    call_probes(&Probe::stop);
    announce_window(false);
    current_spool.store(nullptr);
    spool_->detach();
  }

  void add_up_threads() {
    Totals spent{.time_ns = spool::now_ns(), .imports = imports.load()};
    for (const Thread* slot : thread_slots()) {
      const Thread& thread = *slot;
      spent.events_ns += thread.cost.events_ns.get();
      spent.fixed_ns += thread.cost.signals_ns.get() + thread.cost.hooks_ns.get();
      spent.background_ns += thread.cost.background_ns.get();
      spent.step_marks += thread.step_marks.get();
      spent.operators += thread.operators.get();
      if (thread.tid.load() == pid_) spent.waits = thread.blocked_ticks.get();
    }
    operators_so_far.store(spent.operators, std::memory_order_relaxed);
    step_marks_so_far.store(spent.step_marks, std::memory_order_relaxed);
    if (spent.step_marks != spent_.step_marks) last_mark_ns_ = spent.time_ns;
    // Steps that are marked need not be counted by their operators.
    const bool is_marking =
        !full_ && spent.step_marks >= kSteadyMarks && spent.time_ns - last_mark_ns_ < kSecondNs;
    call_probes(&Probe::count_operators, !is_marking);
    spool_->header().progress.store(
        is_marking ? kBeyondStartUp : spent.operators + spent.step_marks,
        std::memory_order_relaxed);
    if (full_ || spent_.time_ns == 0 || recording_is_paused.load()) {
      set_strides(1, 1);
    } else {
      keep_pace(spent, is_marking, hold_budget(spent));
    }
    spent_ = spent;
  }

  void keep_pace(const Totals& spent, bool is_marking, bool window_is_costly) {
    if (pace_.advance({spent.time_ns, is_marking ? spent.step_marks : spent.operators, is_marking,
                       spent.waits, spent.imports}))
      budget_.spend_soon();
    if (window_is_costly) pace_.skip();
    steady_for_ns.store(pace_.steady_ns(), std::memory_order_relaxed);
    set_strides(window_is_costly ? 1 : pace_.tick_stride(), pace_.sample_stride(),
                pace_.is_importing());
  }

  /// Returns whether a window is open that the budget will have to close soon.
  bool hold_budget(const Totals& spent) {
    const int64_t events_ns = spent.events_ns - spent_.events_ns;
    // Garbage collections and ranges alone, as of an import, must not use a window up.
    if (spent.operators != spent_.operators) last_operator_tick_ = ticks_;
    const bool in_window = open_ && ticks_ - last_operator_tick_ <= 1;
    Costs costs{spent.fixed_ns - spent_.fixed_ns,
                spent.background_ns - spent_.background_ns + (in_window ? 0 : events_ns),
                in_window ? events_ns : 0};
    // A stop earns at most two ticks.
    const int64_t elapsed_ns =
        std::min(spent.time_ns - spent_.time_ns, 2 * kMeanTickNs * tick_stride.load());
    const bool was_open = open_;
    // What fewer samples save is not to go to windows, which get their least. With less, a trace
    // that is being thinned would wait for them in vain.
    if (!open_ && pace_.sample_stride() > 1) costs.fixed_ns = elapsed_ns;
    budget_.advance(elapsed_ns, costs);
    if (window_is_asked_for.exchange(false)) budget_.grant(WindowBudget::kAskedAllowanceNs);
    budget_.serve_short_run(spent.time_ns, spent.step_marks);
    set_window(budget_.is_open());
    budget_is_in_debt.store(budget_.is_in_debt(), std::memory_order_relaxed);
    constexpr int64_t kCostlyPart = 10;
    return open_ && (!was_open || kCostlyPart * costs.window_ns > elapsed_ns);
  }

  // The mark lies inside the time that the probes record, on either side.
  void set_window(bool open) {
    open = open && !recording_is_paused.load();
    if (open == open_) return;
    open_ = open;
    if (open) announce_window(true);
    stream_.append(spool::WindowRecord{.time_ns = spool::now_ns(), .opens = open ? 1 : 0});
    if (!open) announce_window(false);
  }

  /// False if this thread was given up on meanwhile. The monitor is then another's, or gone.
  [[nodiscard]] bool list_new_modules() {
    struct Listing {
      Monitor* monitor;
      bool has_begun = false;
    } listing{this};
    waiting_for_loader.store(pthread_self());
    dl_iterate_phdr(
        [](dl_phdr_info* module, size_t /*size*/, void* opaque) {
          auto& [self, has_begun] = *static_cast<Listing*>(opaque);
          if (!has_begun) {
            pthread_t waiter = pthread_self();
            has_begun = waiting_for_loader.compare_exchange_strong(waiter, 0);
            if (!has_begun || std::exchange(self->loads_, module->dlpi_adds) == module->dlpi_adds)
              return 1;
            module_extents().begin_listing(*module);
          }
          self->list_module(*module);
          return 0;
        },
        &listing);
    if (listing.has_begun && library_loads.load() != loads_) library_loads.store(loads_);
    return listing.has_begun;
  }

  void list_module(const dl_phdr_info& module) {
    const ModuleExtents::Extent extent = module_extents().of_next(module);
    spool::ModuleRecord record{
        .load_bias = module.dlpi_addr, .start = extent.first, .end = extent.second};
    const auto place = std::ranges::lower_bound(listed_, extent);
    if (place != listed_.end() && *place == extent) return;
    listed_.insert(place, extent);
    std::array<char, PATH_MAX> resolved{};
    const char* name = module.dlpi_name[0] == '\0' ? "/proc/self/exe" : module.dlpi_name;
    const bool usable = module.dlpi_name[0] == '/' || realpath(name, resolved.data()) == nullptr;
    const std::string_view path = usable ? name : resolved.data();
    record.path_bytes = path.size();
    stream_.append(record, path);
  }

  SpoolFile* spool_;
  pid_t pid_ = getpid();
  bool full_;
  WindowBudget budget_;
  Pace pace_;
  spool::PauseLog pauses_;
  Totals spent_;
  int64_t due_ns_ = 0;
  int64_t ticks_ = 0;
  int64_t own_cpu_ns_ = 0;
  int64_t last_operator_tick_ = INT32_MIN;
  int64_t last_mark_ns_ = 0;
  bool open_ = false;
  uint64_t loads_ = 0;
  std::vector<ModuleExtents::Extent> listed_;  // sorted
  std::minstd_rand random_;
  Stream stream_;
};

Monitor* monitor = nullptr;
pthread_t monitor_thread;
bool thread_exists = false;
bool retired = false;
bool is_held = false;
std::atomic<pid_t> monitor_tid{0};
std::atomic<uint32_t> must_stop{0};

void* monitor_main(void* /*unused*/) {
  monitor_tid.store(own_tid());
  pthread_setname_np(pthread_self(), "gapscope");
  // With a descriptor table of its own, this thread's reads of /proc cannot meet the host's
  // close() and dup2(). Kernels before 5.9 refuse, and then the table stays shared.
  constexpr unsigned kUnshare = 2;  // CLOSE_RANGE_UNSHARE
  syscall(__NR_close_range, 0, ~0U, kUnshare);
  monitor->run(must_stop);
  return nullptr;
}

}  // namespace

void start_monitor(const Settings& settings) {
  delete monitor;
  call_probes(&Probe::reset);
  monitor = new Monitor(settings, *current_spool.load());
  resume_monitor();
}

void suspend_monitor() {
  if (!std::exchange(thread_exists, false)) return;
  must_stop.store(1);
  syscall(SYS_futex, &must_stop, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  while (!joins_within(monitor_thread, 20 * kMillisecondNs)) {
    if (waiting_for_loader.exchange(0) == 0) continue;
    pthread_detach(monitor_thread);
    new (&at_work) std::mutex();  // the thread has it, and will not touch it again
    return;
  }
}

void suspend_monitor_and_await_its_end() {
  constexpr int kMostWaits = 2000;
  constexpr timespec kWait{0, 100 * kMicrosecondNs};
  if (!thread_exists) return;
  suspend_monitor();
  // A thread can be joined a moment before it leaves the process.
  bool exists = true;
  for (int waits = 0; exists && waits < kMostWaits; ++waits) {
    exists = syscall(SYS_tgkill, getpid(), monitor_tid.load(), 0) == 0;
    nanosleep(&kWait, nullptr);
  }
}

bool try_to_hold_monitor() { return is_held = thread_exists && at_work.try_lock(); }

bool release_monitor() {
  if (is_held) at_work.unlock();
  return std::exchange(is_held, false);
}

void forget_monitors_thread() {
  release_monitor();
  thread_exists = false;
}

void resume_monitor() {
  if (thread_exists || retired || monitor == nullptr || current_spool.load() == nullptr) return;
  must_stop.store(0);
  thread_exists = start_own_thread(monitor_thread, monitor_main);
  if (!thread_exists) warn("no thread could be started, so waits and the budget were not watched");
}

void follow_pauses_at_once() {
  if (monitor == nullptr || current_spool.load() == nullptr) return;
  suspend_monitor();
  monitor->follow_pauses();
  resume_monitor();
}

void retire_monitor() {
  retired = true;
  suspend_monitor();
}

void stop_monitor() {
  suspend_monitor();
  if (monitor != nullptr) monitor->finish();
  delete std::exchange(monitor, nullptr);
}

}  // namespace gapscope::collector
