#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/merge_runs.h"

namespace gapscope::inline base {

/// From `start_ns` up to, but not including, `end_ns`.
struct Interval {
  int64_t start_ns = 0;
  int64_t end_ns = 0;

  [[nodiscard]] int64_t duration_ns() const { return std::max<int64_t>(0, end_ns - start_ns); }
  [[nodiscard]] bool empty() const { return end_ns <= start_ns; }
  [[nodiscard]] bool holds(int64_t ns) const { return ns >= start_ns && ns < end_ns; }
  [[nodiscard]] Interval within(Interval other) const {
    return {std::max(start_ns, other.start_ns), std::min(end_ns, other.end_ns)};
  }
  /// Grows to cover `other`; start from `kNoInterval`.
  void cover(Interval other) {
    start_ns = std::min(start_ns, other.start_ns);
    end_ns = std::max(end_ns, other.end_ns);
  }
  bool operator==(const Interval&) const = default;
};

constexpr Interval kNoInterval{int64_t{1} << 62U, -(int64_t{1} << 62U) + 1};

/// The same time as sorted intervals that neither touch nor overlap.
inline std::vector<Interval> union_of(std::vector<Interval> intervals) {
  merge_runs_by(intervals, &Interval::start_ns);
  size_t kept = 0;
  for (const Interval next : intervals) {
    if (next.empty()) continue;
    if (kept > 0 && next.start_ns <= intervals[kept - 1].end_ns) {
      intervals[kept - 1].cover(next);
    } else {
      intervals[kept++] = next;
    }
  }
  intervals.resize(kept);
  return intervals;
}

/// Those of the sorted, disjoint `intervals` that reach into `range`.
inline std::span<const Interval> overlapping(std::span<const Interval> intervals, Interval range) {
  if (range.empty()) return {};
  return {std::ranges::upper_bound(intervals, range.start_ns, {}, &Interval::end_ns),
          std::ranges::lower_bound(intervals, range.end_ns, {}, &Interval::start_ns)};
}

inline bool any_holds(std::span<const Interval> intervals, int64_t ns) {
  return !overlapping(intervals, {ns, ns + 1}).empty();
}

inline int64_t covered_ns(std::span<const Interval> intervals, Interval range) {
  int64_t total_ns = 0;
  for (const Interval each : overlapping(intervals, range))
    total_ns += each.within(range).duration_ns();
  return total_ns;
}

/// The parts of `range` that the sorted, disjoint `intervals` leave free.
inline std::vector<Interval> gaps_between(std::span<const Interval> intervals, Interval range) {
  std::vector<Interval> gaps;
  for (const Interval each : overlapping(intervals, range)) {
    if (each.start_ns > range.start_ns) gaps.push_back({range.start_ns, each.start_ns});
    range.start_ns = each.end_ns;
  }
  if (!range.empty()) gaps.push_back(range);
  return gaps;
}

/// Of intervals in any order.
inline int64_t most_at_once(std::span<const Interval> intervals) {
  std::vector<std::pair<int64_t, int64_t>> changes;
  for (const Interval each : intervals)
    changes.insert(changes.end(), {{each.start_ns, 1}, {each.end_ns, -1}});
  std::ranges::sort(changes);
  int64_t open = 0;
  int64_t most = 0;
  for (const auto& [time_ns, change] : changes) most = std::max(most, open += change);
  return most;
}

}  // namespace gapscope::inline base
