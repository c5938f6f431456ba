// Notices that a job which was training has stopped, as its rows go by. The recorder does this and
// not the analysis, so that it is known while the job hangs, and however full the trace is.
//
// Anything that any process does is progress: an operator, a kernel, a busy CPU, much reading or
// writing. So an evaluation, a checkpoint, or a rank that waits for a busy one is no stall.
#pragma once

#include <deque>
#include <map>

#include "analyzers/results/stall.h"
#include "base/interval.h"

namespace gapscope::recorder {

class StallWatcher {
 public:
  /// A job that is attached to may have made its last step before we came.
  explicit StallWatcher(bool is_attached = false) : is_attached_(is_attached) {}

  /// Takes in the rows that `trace` has now, and keeps the stall in its metadata up to date.
  /// Returns whether one has just begun.
  bool observe(Trace& trace);

 private:
  struct SeenThread {
    Sample last;
    ThreadClock clock;
    /// Since the last look at the CPU's use.
    int64_t cpu_ns = 0;
    int64_t wakings = 0;
    int64_t running_samples = 0;
    int64_t spinning_samples = 0;
  };
  struct Marks {
    int64_t count = 0;
    int64_t last_ns = 0;
    TrackId thread{};
    std::deque<int64_t> recent_lengths_ns;
  };
  struct SeenProcess {
    Marks steps;
    Marks backward_passes;
    int64_t read_bytes = kUnknown;
    int64_t written_bytes = 0;

    [[nodiscard]] const Marks& pace() const { return steps.count > 0 ? steps : backward_passes; }
  };

  void take_events(const Trace& trace);
  void take_samples(const Trace& trace);
  void look_for_work(const Trace& trace);
  /// Whether the run is attached, and has seen too few steps to know how long one may take.
  [[nodiscard]] bool lacks_pace() const { return is_attached_ && !has_seen_pace_; }
  /// The main thread of a program, then, stands for the one that makes the steps.
  [[nodiscard]] bool may_step_unseen(const Trace& trace, TrackId track) const;
  [[nodiscard]] bool may_wait_by_design(const Trace& trace, const Sample& main) const;
  [[nodiscard]] bool has_recorded_child(const Trace& trace, int64_t pid) const;
  [[nodiscard]] int64_t least_stall_ns(const Trace& trace) const;
  [[nodiscard]] std::vector<analyzers::StalledProcess> stalled_processes(const Trace& trace) const;

  bool is_attached_;
  bool has_seen_pace_ = false;
  std::map<TrackId, SeenThread> threads_;
  std::map<ProcessId, SeenProcess> processes_;
  /// Of the last sample, so that no time counts in which nothing was being recorded.
  int64_t now_ns_ = 0;
  int64_t first_ns_ = 0;
  int64_t progress_ns_ = 0;
  int64_t looked_ns_ = 0;
  /// Of the stall that the trace has, if any.
  std::optional<Interval> stall_;
  std::vector<analyzers::StalledProcess> stalled_;
  int64_t steps_since_stall_ = 0;
  int64_t longest_survived_ns_ = 0;
};

}  // namespace gapscope::recorder
