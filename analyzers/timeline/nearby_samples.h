// Finding what a thread did at a given time. All spans are in time order.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <span>

#include "base/interval.h"
#include "base/numbers.h"
#include "trace/model/sample_rows.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// A sample stands for the time around it: a little over half of the usual 4 ms between two.
constexpr int64_t kSampleReachNs = 2500 * kMicrosecondNs;
/// The samples of one kernel tick on all cores, or of one look at the blocked threads.
constexpr int64_t kOneMomentNs = 400 * kMicrosecondNs;
/// Between two looks at the blocked threads, on a crowded machine.
constexpr int64_t kLongestLookNs = 12 * kMillisecondNs;

inline std::span<const Sample> samples_in(std::span<const Sample> samples, int64_t first_ns,
                                          int64_t last_ns) {
  const auto first = std::ranges::lower_bound(samples, first_ns, {}, &Sample::time_ns);
  return {first, std::ranges::upper_bound(first, samples.end(), last_ns, {}, &Sample::time_ns)};
}

inline const Sample* sample_around(std::span<const Sample> samples, int64_t time_ns) {
  constexpr int64_t kLongestReachNs = kMostSampleRows * kSampleReachNs;
  const auto near = samples_in(samples, time_ns - kLongestReachNs, time_ns + kLongestReachNs);
  for (const Sample& sample : near) {
    const int64_t rows = std::ssize(samples_in(near, sample.time_ns, sample.time_ns));
    if (std::abs(sample.time_ns - time_ns) <= rows * kSampleReachNs) return &sample;
  }
  return nullptr;
}

/// The time that lies nearer to one of a thread's samples than to any other.
inline Interval time_around(std::span<const Sample> samples, size_t index) {
  const int64_t time_ns = samples[index].time_ns;
  return {index > 0 ? std::midpoint(samples[index - 1].time_ns, time_ns) : time_ns,
          index + 1 < samples.size() ? std::midpoint(time_ns, samples[index + 1].time_ns)
                                     : time_ns + 1};
}

inline const Sample* nearest_sample(std::span<const Sample> samples, int64_t time_ns) {
  const auto after = std::ranges::lower_bound(samples, time_ns, {}, &Sample::time_ns);
  const Sample* nearest = after != samples.end() ? &*after : nullptr;
  if (after != samples.begin() &&
      (nearest == nullptr || time_ns - std::prev(after)->time_ns < nearest->time_ns - time_ns)) {
    nearest = &*std::prev(after);
  }
  return nearest;
}

}  // namespace gapscope::analyzers
