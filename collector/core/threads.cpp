#include "collector/core/threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "collector/core/own_tid.h"
#include "collector/core/probe.h"

namespace gapscope::collector {
namespace {

// Each is made when a thread first needs it: all of them would take 33 MB of address space.
constinit std::array<Thread*, kMaxThreads> slots{};
std::atomic<size_t> slots_used{0};

void free_slot(Thread& thread) {
  call_probes(&Probe::on_thread_end, thread);
  thread.events.close();
  thread.samples.close();
  thread.cpu.store(-1);
  thread.is_adopted.store(false);
  thread.tid.store(0);
}

void release_slot(void* slot) {
  auto& thread = *static_cast<Thread*>(slot);
  if (this_threads_slot != &thread) return;  // the slot of a thread that has forked since
  this_threads_slot = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  free_slot(thread);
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
  if (own_tid() == getpid() && inherited_stack.second != 0) {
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

Thread* slot_of(int32_t tid, bool is_adopted) {
  for (Thread* thread : thread_slots()) {
    if (thread->tid.load() == tid && thread->is_adopted.load() == is_adopted) return thread;
  }
  return nullptr;
}

bool is_alive(int32_t tid) { return syscall(SYS_tgkill, getpid(), tid, 0) == 0; }

void start_slot(Thread& thread, int32_t tid, uintptr_t interpreter_state) {
  // As pthread_getcpuclockid makes it, but of the thread's number alone.
  constexpr uint32_t kThreadsRunTime = 6;
  const auto cpu_clock =
      static_cast<clockid_t>(~static_cast<uint32_t>(tid) << 3U | kThreadsRunTime);
  // The monitor may still be looking at the slot's last thread.
  std::atomic_ref(thread.cpu_clock).store(cpu_clock);
  thread.interpreter_state.store(interpreter_state);
  thread.hook_frame.store(0);
  thread.unseen_ns.store(0);
  thread.is_pooled.store(false);
  thread.tid.store(tid);
  call_probes(&Probe::on_thread_start, thread);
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
  find_stack(*thread);
  pthread_setspecific(thread_exit_key(), thread);
  this_threads_slot = thread;
  start_slot(*thread, own_tid(), 0);
  return thread;
}

void adopt_thread(int32_t tid, uintptr_t interpreter_state) {
  if (Thread* adopted = adopted_slot_of(tid))
    return adopted->interpreter_state.store(interpreter_state);
  Thread* thread = slot_of(tid, false) == nullptr && is_alive(tid) ? claim_slot() : nullptr;
  if (thread == nullptr) return;
  thread->stack_low = thread->stack_high = 0;
  thread->is_adopted.store(true);
  start_slot(*thread, tid, interpreter_state);
}

void release_adopted_threads() {
  for (Thread* thread : thread_slots()) {
    if (!thread->is_adopted.load()) continue;
    const int32_t tid = thread->tid.load();
    if (slot_of(tid, false) != nullptr || !is_alive(tid)) free_slot(*thread);
  }
}

Thread* adopted_slot_of(int32_t tid) { return slot_of(tid, true); }

std::span<Thread* const> thread_slots() { return std::span(slots).first(slots_used.load()); }

void forget_threads() {
  const Thread* forking = this_threads_slot;
  inherited_stack = {};
  if (forking != nullptr) inherited_stack = {forking->stack_low, forking->stack_high};
  for (Thread* thread : thread_slots()) {
    thread->tid.store(0);
    thread->is_adopted.store(false);
    thread->cpu.store(-1);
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
