// What the collector keeps for each thread that has recorded something.
#pragma once

#include <atomic>
#include <ctime>
#include <span>
#include <string_view>

#include "collector/core/cost.h"
#include "collector/core/stream.h"

namespace gapscope::collector {

constexpr size_t kMaxThreads = 1024;

struct Thread {
  /// 0 while the slot is free, negative while it is being filled.
  std::atomic<int32_t> tid{0};
  clockid_t cpu_clock = 0;
  uintptr_t stack_low = 0;
  uintptr_t stack_high = 0;
  /// The interpreter's state for this thread as last seen; it may be stale.
  std::atomic<uintptr_t> interpreter_state{0};
  /// While a hook of ours is calling code that cannot be unwound, the hook's frame pointer.
  std::atomic<uintptr_t> hook_frame{0};
  /// One of a framework's workers, which are many and block all the time.
  std::atomic<bool> is_pooled{false};
  /// The monitor made this slot, and the thread does not know of it.
  std::atomic<bool> is_adopted{false};
  /// The kernel's id of the sampling timer plus one, or 0.
  std::atomic<int32_t> timer{0};

  CostMeter cost;
  /// Recorded or not; steps are estimated from them.
  Counter operators;
  Counter step_marks;
  /// The ticks that found it blocked; the monitor counts them.
  Counter blocked_ticks;
  /// Where its last sample found it running.
  std::atomic<int32_t> cpu{-1};
  /// What we have cost it since, outside our own code, where no sample would see it.
  std::atomic<int64_t> unseen_ns{0};

  Stream events;
  Stream samples;  // the signal handler's own, as it may interrupt an append to `events`
};

// Initial-exec, because other TLS models may allocate on first use, also in a signal handler.
[[gnu::tls_model("initial-exec")]] inline thread_local Thread* this_threads_slot = nullptr;

Thread* register_this_thread();

/// This thread's slot, made at first use; null when nothing is recorded or the slots ran out.
inline Thread* this_thread() {
  return this_threads_slot != nullptr ? this_threads_slot : register_this_thread();
}

/// For the monitor: gives a slot to a thread that began before we were loaded, unless it has one.
void adopt_thread(int32_t tid, uintptr_t interpreter_state);
/// For the monitor: frees those whose threads have ended, or have taken a slot by themselves.
void release_adopted_threads();
/// Null if there is none. Async-signal-safe.
Thread* adopted_slot_of(int32_t tid);

/// Every slot that has ever been in use. Slots are reused but never freed.
std::span<Thread* const> thread_slots();

/// In the child of a fork, where only the calling thread lives on.
void forget_threads();

/// Puts a message for the user into the report. Not for signal handlers.
void warn(std::string_view message);

}  // namespace gapscope::collector
