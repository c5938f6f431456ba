// Cuts a trace into the stretches between its pauses. Each is then a trace like any other, so no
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
Trace description_of(const Trace& trace);

class Slicer {
 public:
  /// `stretches` are sorted and disjoint.
  Slicer(const Trace& whole, std::vector<Interval> stretches);

  /// Replaces the rows of `part`, a description of the whole, with those of one stretch.
  void fill(size_t stretch, Trace& part) const;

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
  [[nodiscard]] size_t stretch_of_call(ProcessId process, int64_t correlation) const;
  void note_calls();
  void sort_events();

  const Trace* whole_;
  std::vector<Interval> stretches_;
  std::vector<Rows> rows_;
  /// For each stretch, the largest correlation of the process's calls up to its end.
  std::map<ProcessId, std::vector<int64_t>> last_calls_;
};

}  // namespace gapscope::analyzers
