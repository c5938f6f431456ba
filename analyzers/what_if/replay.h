// Simulates a rank that has a device. The host works, submits and waits in its recorded order; each
// piece of device work starts once it is submitted and what it depends on has ended. Idle time is
// never copied from the recording: it arises from these rules, with the stream's mean latencies.
// Only a stall that no dependency explains is kept as it was, since no fix can be known to cure it.
//
//   recorded     host     [ work ][ wait ..... ][ work ][ wait ..... ]
//                device           [ kernel 1   ]        [ kernel 2   ]
//
//   without the  host     [ work ][ work ][ wait ............]
//   first wait   device           [ kernel 1   ][ kernel 2   ]
//
// The saving is the work that has come to overlap the kernel, and not the length of the wait.
#pragma once

#include "analyzers/what_if/host_work.h"

namespace gapscope::analyzers {

class Replay {
 public:
  /// Of the steady state, or of as many steps from its middle as hold 50,000 pieces of work.
  explicit Replay(const Rank& rank);

  /// How long those steps would take after the fix, if it works as poorly, as expected and as well
  /// as it says.
  [[nodiscard]] Estimate duration_ns(const Fix& fix, bool without_profiler = true) const;

  [[nodiscard]] Interval on_host() const { return on_host_; }
  [[nodiscard]] int64_t recorded_ns() const { return with_device_.duration_ns(); }
  [[nodiscard]] const HostWork& host() const { return host_; }
  [[nodiscard]] std::vector<WorkIndex> work() const;

 private:
  class Builder;
  static constexpr uint32_t kNone = UINT32_MAX;

  /// Device work. All times count from the start of `on_host_`.
  struct Task {
    WorkIndex work = kNoWork;
    /// On its stream, through a recorded event, and through an inferred one.
    std::array<uint32_t, 3> after = {kNone, kNone, kNone};
    /// When the work that it follows ends, if that is not simulated.
    double not_before_ns = 0;
    double duration_ns = 0;
    double gap_ns = 0;      // after what it follows
    double latency_ns = 0;  // after its submission
    double stall_ns = 0;
  };
  /// After a stretch of its own work, the host submits a task or waits for one.
  struct Action {
    double host_ns = 0;
    uint32_t task = kNone;
    /// The call that waits; none for a submission.
    EventIndex waiting_call = kNoEvent;
    /// Shifts the time of the submission or release; with no task, it is that time.
    double offset_ns = 0;
  };

  /// Finds the share of the host's overhead without which the steps take so much less.
  void take_out_hidden_cost(double share_of_time);

  Interval on_host_;
  Interval with_device_;
  std::vector<Task> tasks_;
  std::vector<Action> actions_;  // one for each stretch of `host_`
  HostWork host_;
};

}  // namespace gapscope::analyzers
