#include "collector/memory/probe.h"

#include <cstdlib>

#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/memory/scripts.inc"
#include "collector/python/frames.h"
#include "collector/python/probe.h"
#include "trace/spool/host.h"

namespace gapscope::collector::memory {
namespace {

// Measured on the tiny operators of benchmarks/overhead.py, for an allocation and its free.
constexpr int64_t kQuickBlockNs = 20;
constexpr int64_t kSlowBlockNs = 50;
constexpr int64_t kPositionNs = 200;
/// What the code around a block loses, to the caches that our hooks leave cold and to the locked
/// instructions that glibc uses once we have started a thread.
constexpr int64_t kAroundBlockNs = 20;

/// Keeps each reachable, or LeakSanitizer would fail the host.
struct KeptTracker {
  Tracker tracker{pool_name("torch", "cpu")};
  KeptTracker* earlier = nullptr;
};
std::atomic<KeptTracker*> last_tracker{nullptr};
std::atomic<long> trackers_made{0};
pid_t tracking_pid = 0;
bool was_tracking_at_fork = false;

void publish_last() {
  Tracker* counting = current_tracker.load();
  // After vfork this memory is the parent's.
  if (counting != nullptr && getpid() == tracking_pid) counting->publish_last();
}

[[gnu::destructor]] void publish_at_exit() { publish_last(); }

void note_success(int status, void* /*unused*/) {
  Tracker* counting = current_tracker.load();
  if (status == 0 && counting != nullptr) counting->note_ending(false);
}

void stop_tracking() {
  publish_last();
  if (Tracker* counting = current_tracker.exchange(nullptr)) counting->forget_blocks();
}

void publish_readings(Stream& /*stream*/) {
  if (Tracker* counting = current_tracker.load()) counting->tick();
}

void report_at_threads_end(Thread& /*thread*/) {
  Tracker* counting = current_tracker.load();
  if (counting != nullptr && threads_memory.tracker == counting)
    counting->report(threads_memory.unreported);
  threads_memory = {};
}

/// What the child has inherited remains its parent's.
void forget_parents_blocks() {
  threads_memory = {};
  was_tracking_at_fork = current_tracker.exchange(nullptr) != nullptr;
}

void track_in_child() {
  if (Tracker* counting = std::exchange(was_tracking_at_fork, false) ? tracker() : nullptr)
    counting->note_older_blocks();
}

}  // namespace

Tracker* tracker() {
  Tracker* existing = current_tracker.load();
  if (existing != nullptr || !is_recording()) return existing;
  try {
    auto* made = new KeptTracker();
    made->earlier = last_tracker.exchange(made);
    if (std::exchange(tracking_pid, getpid()) == 0) on_exit(note_success, nullptr);
    if (current_tracker.compare_exchange_strong(existing, &made->tracker)) ++trackers_made;
    return current_tracker.load();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

Unreported& unreported_for(Tracker& tracker) {
  Thread* thread = this_threads_slot;
  Unreported& unreported = threads_memory.unreported;
  if (threads_memory.tracker != &tracker) {
    threads_memory.tracker = thread != nullptr ? &tracker : nullptr;
    unreported.bytes = unreported.allocations = 0;
    unreported.is_first = false;
    // Or the threads of a server, one for each request, would all sample the same blocks.
    if (unreported.random == 0) unreported.random = static_cast<uint64_t>(spool::now_ns());
  }
  if (thread == nullptr) return unreported;
  thread->cost.hooks_ns.add(kSlowBlockNs + kQuickBlockNs * unreported.allocations);
  thread->unseen_ns.fetch_add(kAroundBlockNs * unreported.allocations, std::memory_order_relaxed);
  return unreported;
}

spool::CodePosition position_of_this_thread() {
  // A daemon thread may still be in an operator while the interpreter frees its frames.
  if (!python::is_present() || python::api()->is_initialized() == 0 ||
      python::api()->gil_state_get_this_thread_state() == nullptr)
    return {};
  Thread* thread = this_thread();
  if (thread == nullptr) return {};
  thread->cost.hooks_ns.add(kPositionNs);
  return python::user_position(*thread);
}

long tracker_number() { return trackers_made.load(); }

constinit const Probe kProbe{
    .start = track_in_child,
    .add_python_module = add_native_module,
    .scripts = kScripts,
    .on_thread_end = report_at_threads_end,
    .on_tick = publish_readings,
    .after_fork_in_child = forget_parents_blocks,
    .stop = stop_tracking,
    .before_exit = publish_last,
};

}  // namespace gapscope::collector::memory
