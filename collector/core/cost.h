// How a probe states what it has cost the program: it adds nanoseconds, measured or estimated, to
// its thread's meter. The monitor sums the meters at each tick, for the `WindowBudget`.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace gapscope::collector {

/// A total that one thread raises and others read, without a locked instruction.
class Counter {
 public:
  void add(int64_t amount) { total_.store(get() + amount, std::memory_order_relaxed); }
  [[nodiscard]] int64_t get() const { return total_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> total_{0};
};

constexpr int64_t kLeastEventCostNs = 400;

/// The price of an event whose probe has none of its own. The monitor keeps it at the highest that
/// any probe states in `Probe::event_cost_ns`.
inline std::atomic<int64_t> event_cost_ns{kLeastEventCostNs};

struct CostMeter {
  /// Recorded events. They use a window up while operators run in it, and are a debt otherwise.
  Counter events_ns;
  /// Hooks that run whether or not anything is recorded. No budget can cut them.
  Counter hooks_ns;
  /// The same in a signal handler, which may interrupt an addition to another counter.
  Counter signals_ns;
  /// Work that goes on between windows too and can wait. It is always a debt.
  Counter background_ns;

  void add_event() { events_ns.add(event_cost_ns.load(std::memory_order_relaxed)); }

  /// For an event whose recording was timed. That is rounded up to a whole number of prices, for
  /// what lies outside the timing; and it is capped, as the thread may have been preempted.
  void add_timed_event(int64_t measured_ns) {
    constexpr int64_t kLongestUninterruptedNs = 200'000;
    const int64_t price_ns = event_cost_ns.load(std::memory_order_relaxed);
    events_ns.add((1 + std::min(measured_ns, kLongestUninterruptedNs) / price_ns) * price_ns);
  }
};

}  // namespace gapscope::collector
