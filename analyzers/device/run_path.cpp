#include "analyzers/device/run_path.h"

#include <algorithm>

#include "base/merge_runs.h"

namespace gapscope::analyzers {

RunPath::RunPath(const Rank& rank) : run_(rank.run()) {
  if (run_.empty()) return;
  // Pages that stay untouched cost nothing, and growing would copy all the others.
  launched_.reserve(2 * rank.graph.work().size());
  const auto at_the_end = rank.graph.ending_in({run_.end_ns - 1, run_.end_ns});
  walk_critical_path(
      rank, run_, at_the_end.empty() ? kNoWork : at_the_end.back(),
      [&](const PathSegment& segment) {
        if (segment.work == kNoWork) return on_host_.push_back(segment.at);
        const EventIndex launch = rank.graph[segment.work].launch;
        const int64_t launch_ns =
            launch != kNoEvent ? rank.timeline[launch].start_ns : segment.at.start_ns;
        launched_.push_back({std::clamp(launch_ns, run_.start_ns, run_.end_ns - 1), segment});
      });
  std::ranges::reverse(on_host_);
  std::ranges::reverse(launched_);
  merge_runs_by(launched_, &Launched::launch_ns);
  int64_t sum_ns = 0;
  for (const Interval stretch : on_host_) {
    host_before_ns_.push_back(sum_ns);
    sum_ns += stretch.duration_ns();
  }
  sum_ns = 0;
  for (Launched& work : launched_) {
    work.before_ns = sum_ns;
    sum_ns += work.segment.at.duration_ns();
  }
}

std::span<const RunPath::Launched> RunPath::launched_in(Interval range) const {
  const auto first = std::ranges::lower_bound(launched_, range.start_ns, {}, &Launched::launch_ns);
  return {first,
          std::ranges::lower_bound(first, launched_.end(), range.end_ns, {}, &Launched::launch_ns)};
}

int64_t RunPath::cost_ns(Interval range) const {
  int64_t ns = 0;
  if (const auto work = launched_in(range); !work.empty())
    ns = work.back().before_ns + work.back().segment.at.duration_ns() - work.front().before_ns;
  const auto stretches = overlapping(on_host_, range);
  if (stretches.empty()) return ns;
  ns += stretches.back().within(range).duration_ns();
  if (stretches.size() == 1) return ns;
  const auto first = static_cast<size_t>(stretches.data() - on_host_.data());
  return ns + stretches.front().within(range).duration_ns() +
         host_before_ns_[first + stretches.size() - 1] - host_before_ns_[first + 1];
}

}  // namespace gapscope::analyzers
