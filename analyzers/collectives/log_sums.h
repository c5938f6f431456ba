// Sums over an interval of a rank's log, each in the time that it takes to visit that interval.
#pragma once

#include <span>

#include "analyzers/results/collective_log.h"
#include "base/numbers.h"

namespace gapscope::analyzers {

/// Visits each of the exposed times or site times that reach into `range`, with its time in there.
template <typename Row, typename Visit>
void for_each_within(const std::vector<Row>& rows, Interval range, const Visit& visit) {
  auto row = std::ranges::upper_bound(rows, range.start_ns, {},
                                      [](const Row& each) { return each.at.end_ns; });
  for (; row != rows.end() && row->at.start_ns < range.end_ns; ++row)
    visit(*row, scaled(row->ns, ratio(row->at.within(range).duration_ns(), row->at.duration_ns())));
}

inline int64_t exposed_ns_within(const CollectiveLog& log, Interval range) {
  int64_t total_ns = 0;
  for_each_within(log.exposed_times, range,
                  [&](const ExposedTime&, int64_t ns) { total_ns += ns; });
  return total_ns;
}

/// The part of the steady state that the log describes.
inline std::vector<Interval> logged_time(const CollectiveLog& log) {
  std::vector<Interval> slices;
  for (const SiteTime& time : log.site_times) {
    if (slices.empty() || slices.back() != time.at) slices.push_back(time.at);
  }
  return union_of(std::move(slices));
}

}  // namespace gapscope::analyzers
