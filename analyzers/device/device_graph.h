// What each piece of one process's device work depends on.
#pragma once

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// A position in `DeviceGraph::work()`.
using WorkIndex = uint32_t;
constexpr WorkIndex kNoWork = UINT32_MAX;

/// A kernel, copy or memset.
struct Work {
  Interval at;
  /// When its launch call began. Without one, that of the work before it on its stream.
  int64_t submitted_ns = INT64_MIN;
  EventIndex event = kNoEvent;
  EventIndex launch = kNoEvent;
  WorkIndex previous = kNoWork;  // on its stream
  WorkIndex awaited = kNoWork;   // on another stream, through an event
};

class DeviceGraph {
 public:
  DeviceGraph(const Timeline& timeline, ProcessId process);

  /// Stream after stream, each in its order.
  [[nodiscard]] std::span<const Work> work() const { return work_; }
  const Work& operator[](WorkIndex index) const { return work_[index]; }
  [[nodiscard]] WorkIndex next_on_stream(WorkIndex index) const {
    return index + 1 < work_.size() && work_[index + 1].previous == index ? index + 1 : kNoWork;
  }

  /// The work that ends within `range`, its end included, by end.
  [[nodiscard]] std::span<const WorkIndex> ending_in(Interval range) const;

  /// The work that a runtime call submitted, by start.
  [[nodiscard]] std::span<const WorkIndex> launched_by(EventIndex call) const;

  /// What a synchronizing call names, or null.
  [[nodiscard]] const Sync* sync_of(EventIndex call) const;

  /// How much work had been submitted by then and had not ended.
  [[nodiscard]] int64_t pending_at(int64_t time_ns) const;

  /// When all that was submitted before `time_ns` has ended; `time_ns` if that is earlier.
  [[nodiscard]] int64_t drained_after(int64_t time_ns) const;

  /// How long an idle device usually takes to start what it is given.
  [[nodiscard]] int64_t launch_latency_ns() const { return launch_latency_ns_; }

  [[nodiscard]] int64_t work_without_launch() const { return work_without_launch_; }
  [[nodiscard]] int64_t work_before_launch() const { return work_before_launch_; }

 private:
  class Calls;

  void link_launches(const Calls& calls);
  void link_stream_waits(const Calls& calls);
  void build_indexes();
  void build_backlog(const Calls& calls);
  void measure_launch_latency();
  /// The first of the stream's work that was submitted after `time_ns`, or the stream's end.
  [[nodiscard]] WorkIndex first_submitted_after(TrackId stream, int64_t time_ns) const;

  const Timeline* timeline_;
  std::vector<Work> work_;
  FlatMap<TrackId, std::array<WorkIndex, 2>> stream_bounds_;
  FlatMap<int64_t, const Sync*> syncs_;
  std::vector<WorkIndex> by_end_;
  std::vector<WorkIndex> by_launch_;
  /// Submission times in order, each with the latest end of the work submitted until then.
  std::vector<std::pair<int64_t, int64_t>> backlog_;
  int64_t launch_latency_ns_ = 0;
  int64_t work_without_launch_ = 0;
  int64_t work_before_launch_ = 0;
};

}  // namespace gapscope::analyzers
