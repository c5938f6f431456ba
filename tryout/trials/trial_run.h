// One run of one variant of the program, which tryout/python/gapscope_trial steers from inside.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "tryout/trials/workplace.h"

namespace gapscope::tryout {

struct Order {
  /// "survey", "check" or "time".
  std::string mode;
  std::filesystem::path variant;
  /// The steps at whose start the clock is read. With no last one, it runs to its end.
  int64_t first = 0;
  int64_t last = 0;
  /// A check then disturbs the weights by a rounding error at each step.
  bool nudges = false;
  /// A survey stops at the first step after so long.
  int64_t stop_after_ns = 0;
  /// After so long, it is killed.
  int64_t most_ns = 0;
  /// `run_all` leaves it out if its turn comes later, on CLOCK_MONOTONIC.
  int64_t start_by_ns = INT64_MAX;
};

struct RunResult {
  /// A clause, empty if it ran well.
  std::string failure;
  bool was_too_slow = false;
  nlohmann::json answer;
  int64_t steps = 0;
  /// Before the first timed step, and from there to the last. Neither holds the stops.
  int64_t start_up_ns = 0;
  int64_t timed_ns = 0;
  /// The peaks until then, of the process and on its fullest GPU; 0 where there is none.
  int64_t ram_bytes = 0;
  int64_t gpu_bytes = 0;
};

class TrialRun {
 public:
  TrialRun(const Workplace& place, Order order);
  TrialRun(const TrialRun&) = delete;
  TrialRun& operator=(const TrialRun&) = delete;
  ~TrialRun();

  [[nodiscard]] process::Child& child() { return *child_; }
  [[nodiscard]] bool has_begun_timing() const;
  /// Waits a moment. It is also over if it has taken too long, or all the room.
  bool is_over();
  /// Kills what is left of it.
  RunResult finish();

 private:
  const Workplace& place_;
  Order order_;
  std::filesystem::path out_;
  process::WriteLayer layer_;
  std::optional<process::Child> child_;
  RunResult result_;
};

/// Runs so many at a time, and hands each result to `take` with its order's index. One that fails
/// beside others is run again alone, since they may share a port or the memory.
void run_all(const Workplace& place, std::span<const Order> orders, size_t at_a_time,
             const std::function<void(size_t, RunResult)>& take);

RunResult run_alone(const Workplace& place, const Order& order);

}  // namespace gapscope::tryout
