#include "collector/sampler/thread_watcher.h"

#include <cstdio>
#include <utility>

#include "collector/sampler/sample.h"
#include "trace/spool/blocked_thread.h"

namespace gapscope::collector::sampler {
namespace {

using spool::SampleRecord;

/// A helper thread that has been idle this long is not sampled until it runs again.
constexpr int64_t kIdleNs = kSecondNs;

std::string_view read_task_file(int32_t tid, const char* name, std::span<char> buffer) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", tid, name);
  return spool::read_small_file(path.data(), buffer);
}

bool is_blocked(int32_t tid, SampleRecord& sample) {
  return spool::find_blocked_state(
      [&](const char* name, std::span<char> buffer) { return read_task_file(tid, name, buffer); },
      sample);
}

int64_t cpu_ns_of(Thread& thread) {
  return spool::clock_ns(std::atomic_ref(thread.cpu_clock).load());
}

}  // namespace

template <typename Visit>
void ThreadWatcher::for_each_thread(const Visit& visit) {
  const std::span<Thread* const> slots = thread_slots();
  seen_.resize(slots.size());
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const int32_t tid = slots[slot]->tid.load();
    if (tid <= 0) continue;
    if (seen_[slot].tid != tid) seen_[slot] = {.tid = tid};
    const int64_t cpu_ns = cpu_ns_of(*slots[slot]);
    if (cpu_ns > 0) visit(*slots[slot], seen_[slot], cpu_ns);  // else it has just ended
  }
}

void ThreadWatcher::sample_blocked_threads(Stream& stream, int ticks) {
  for_each_thread([&](Thread& thread, Seen& seen, int64_t cpu_ns) {
    SampleRecord sample{.time_ns = spool::now_ns(),
                        .tid = seen.tid,
                        .system_call = -1,
                        .left_out = static_cast<uint32_t>(ticks - 1)};
    const auto note_wait = [&] {
      thread.blocked_ticks.add(ticks);
      thread.cpu.store(-1, std::memory_order_relaxed);
    };
    const bool has_frames = thread.interpreter_state.load() != 0;
    if (cpu_ns == seen.blocked_at_cpu_ns && has_frames == seen.had_frames) {
      if (seen.tid != getpid() && !seen.is_in_callback &&
          sample.time_ns - seen.blocked_since_ns >= kIdleNs) {
        return;
      }
      // gVisor's CPU clocks move in steps of 10 ms, and the thread may be elsewhere by now.
      if (seen.has_registers || thread.is_pooled.load()) {
        sample.state = SampleRecord::State::still_blocked;
        stream.append(sample);
        return note_wait();
      }
    }
    // Looking costs more than a pool's brief pauses could tell.
    if (thread.is_pooled.load() && std::exchange(seen.ticked_at_cpu_ns, cpu_ns) != cpu_ns) return;
    // A clock that moves says "running" for far less than /proc does.
    if (cpu_ns_of(thread) != cpu_ns || !is_blocked(seen.tid, sample)) return;
    sample.state = SampleRecord::State::blocked;
    std::byte* end = copy_stacks(thread, stream, sample);
    // If the thread has run meanwhile, the copy may be torn.
    if (end == nullptr || cpu_ns_of(thread) != cpu_ns) return;
    stream.commit(sample, end);
    note_wait();
    if (std::exchange(seen.blocked_at_cpu_ns, cpu_ns) != cpu_ns)
      seen.blocked_since_ns = sample.time_ns;
    seen.had_frames = has_frames;
    seen.has_registers = sample.registers[spool::kStackPointer] != 0;
    seen.is_in_callback = thread.is_pooled.load() && sample.python_frames > 0;
  });
}

void ThreadWatcher::read_clocks(Stream& stream) {
  for_each_thread([&](const Thread& thread, Seen& seen, int64_t cpu_ns) {
    const int64_t now_ns = spool::now_ns();
    const bool idle = cpu_ns == seen.read_cpu_ns && seen.tid != getpid();
    if (idle && now_ns - seen.read_at_ns < kIdleNs) return;
    seen.read_cpu_ns = cpu_ns;
    seen.read_at_ns = now_ns;
    std::array<char, 128> buffer{};
    const std::string_view scheduling = read_task_file(seen.tid, "schedstat", buffer);
    stream.append(spool::ClockRecord{
        .time_ns = now_ns,
        .tid = seen.tid,
        .cpu_ns = cpu_ns,
        .run_queue_ns = spool::integer_or<int64_t>(spool::word_at(scheduling, 1), 0),
        .operators = thread.operators.get()});
  });
}

}  // namespace gapscope::collector::sampler
