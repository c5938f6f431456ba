#include "collector/core/threads.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "collector/core/probe.h"

namespace gapscope::collector {
namespace {

// Each is made when a thread first needs it: all of them would take 33 MB of address space.
constinit std::array<Thread*, kMaxThreads> slots{};
std::atomic<size_t> slots_used{0};

void release_slot(void* slot) {
  auto& thread = *static_cast<Thread*>(slot);
  if (this_threads_slot != &thread) return;  // the slot of a thread that has forked since
  this_threads_slot = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  call_probes(&Probe::on_thread_end, thread);
  thread.events.close();
  thread.samples.close();
  thread.tid.store(0);
}

pthread_key_t thread_exit_key() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, release_slot);
    return created;
  }();
  return key;
}

Thread* slot_at(size_t index) {
  const std::atomic_ref place(slots[index]);
  Thread* slot = place.load();
  if (slot != nullptr) return slot;
  std::unique_ptr<Thread> made(new (std::nothrow) Thread());
  return made && place.compare_exchange_strong(slot, made.get()) ? made.release() : slot;
}

Thread* claim_slot() {
  for (size_t index = 0; index < kMaxThreads; ++index) {
    Thread* slot = slot_at(index);
    if (slot == nullptr) return nullptr;
    int32_t free = 0;
    if (!slot->tid.compare_exchange_strong(free, -1)) continue;
    size_t used = slots_used.load();
    while (used <= index && !slots_used.compare_exchange_weak(used, index + 1)) {
    }
    return slot;
  }
  return nullptr;
}

/// In a forked child, that of its first thread. glibc would read all of /proc/self/maps for it.
constinit std::pair<uintptr_t, uintptr_t> inherited_stack{0, 0};

void find_stack(Thread& thread) {
  if (gettid() == getpid() && inherited_stack.second != 0) {
    std::tie(thread.stack_low, thread.stack_high) = inherited_stack;
    return;
  }
  pthread_attr_t attributes;
  void* low = nullptr;
  size_t bytes = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &low, &bytes);
    pthread_attr_destroy(&attributes);
  }
  thread.stack_low = reinterpret_cast<uintptr_t>(low);
  thread.stack_high = thread.stack_low + bytes;
}

}  // namespace

Thread* register_this_thread() {
  SpoolFile* spool = current_spool.load();
  if (spool == nullptr) return nullptr;
  Thread* thread = claim_slot();
  if (thread == nullptr) {
    spool->count_drop();
    return nullptr;
  }
  clockid_t cpu_clock = 0;
  pthread_getcpuclockid(pthread_self(), &cpu_clock);
  // The monitor may still be looking at the slot's last thread.
  std::atomic_ref(thread->cpu_clock).store(cpu_clock);
  find_stack(*thread);
  thread->interpreter_state.store(0);
  thread->hook_frame.store(0);
  thread->is_pooled.store(false);
  pthread_setspecific(thread_exit_key(), thread);
  this_threads_slot = thread;
  thread->tid.store(gettid());
  call_probes(&Probe::on_thread_start, *thread);
  return thread;
}

std::span<Thread* const> thread_slots() { return std::span(slots).first(slots_used.load()); }

void forget_threads() {
  const Thread* forking = this_threads_slot;
  inherited_stack = {};
  if (forking != nullptr) inherited_stack = {forking->stack_low, forking->stack_high};
  for (Thread* thread : thread_slots()) {
    thread->tid.store(0);
    thread->timer.store(0);  // timers are not inherited
  }
  this_threads_slot = nullptr;
}

void warn(std::string_view message) {
  if (Thread* thread = this_thread()) {
    thread->events.append(spool::WarningRecord{.message_bytes = message.size()}, message);
  }
}

}  // namespace gapscope::collector
