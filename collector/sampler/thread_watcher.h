#pragma once

#include <vector>

#include "collector/core/threads.h"

namespace gapscope::collector::sampler {

/// Observes threads from outside, as a signal would cut their sleeps short.
class ThreadWatcher {
 public:
  ThreadWatcher() { seen_.reserve(kMaxThreads); }

  /// Records where each thread that is blocked right now stands, as for so many ticks.
  void sample_blocked_threads(Stream& stream, int ticks);
  /// Records each thread's CPU and run-queue time.
  void read_clocks(Stream& stream);

 private:
  struct Seen {
    int32_t tid = 0;
    bool is_in_callback = false;     // a pool's thread inside Python is never idle
    bool has_registers = false;      // in the last blocked sample
    bool had_frames = false;         // whether their place was known then
    int64_t blocked_at_cpu_ns = -1;  // its CPU clock at the last blocked sample
    int64_t blocked_since_ns = 0;
    int64_t ticked_at_cpu_ns = -1;
    int64_t read_cpu_ns = -1;
    int64_t read_at_ns = 0;
  };

  template <typename Visit>
  void for_each_thread(const Visit& visit);

  std::vector<Seen> seen_;  // by slot
};

}  // namespace gapscope::collector::sampler
