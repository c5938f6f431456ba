// Cuts a trace into the segments between its pauses. Each is then a trace like any other, so no
// analyzer has to know of pauses, and none can find a step that reaches across one.
#pragma once

#include "base/interval.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

constexpr Interval kAllTime{0, kTimeLimitNs};

/// Sorted and disjoint. One that never ended lasts until `kTimeLimitNs`.
std::vector<Interval> pauses_of(const Trace& trace);

/// Where the trace has events: between the sorted, disjoint `breaks`, and before it was thinned.
std::vector<Interval> detailed_segments(const Trace& trace, std::span<const Interval> breaks);

/// A copy without the rows that grow with the run.
Trace empty_copy_of(const Trace& trace);

class TraceSplitter {
 public:
  /// `segments` are sorted and disjoint.
  TraceSplitter(const Trace& whole, std::vector<Interval> segments);

  /// Replaces the rows of `part`, an empty copy of the whole, with those of one segment.
  void fill(size_t segment, Trace& part) const;

 private:
  /// Positions in the whole trace, in rising order.
  struct Rows {
    std::vector<uint32_t> events;
    std::vector<uint32_t> samples;
    std::vector<uint32_t> clocks;
    std::vector<uint32_t> windows;
    std::vector<uint32_t> syncs;
    std::vector<uint32_t> edges;
  };

  [[nodiscard]] std::span<Rows> rows_during(Interval range);
  [[nodiscard]] size_t segment_of_call(ProcessId process, int64_t correlation) const;
  void note_calls();
  void sort_events();

  const Trace* whole_;
  std::vector<Interval> segments_;
  std::vector<Rows> rows_;
  /// For each segment, the largest correlation of the process's calls up to its end.
  std::map<ProcessId, std::vector<int64_t>> last_calls_;
};

}  // namespace gapscope::analyzers
