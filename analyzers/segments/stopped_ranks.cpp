#include "analyzers/segments/stopped_ranks.h"

#include <map>

#include "analyzers/steps/steps.h"
#include "analyzers/timeline/timeline.h"
#include "trace/model/process_stops.h"

namespace gapscope::analyzers {
namespace {

/// Without those that the process's samples refute. The ends of a stop are known only roughly.
std::vector<Interval> confirmed(const Timeline& timeline, ProcessId process,
                                std::vector<Interval> stops) {
  std::erase_if(stops, [&](Interval stop) {
    const int64_t margin_ns = stop.duration_ns() / 4;
    return std::ranges::any_of(timeline.threads(process), [&](TrackId thread) {
      const std::span<const Sample> samples = timeline.samples(thread);
      const auto at = [&](int64_t ns) {
        return std::ranges::lower_bound(samples, ns, {}, &Sample::time_ns);
      };
      return at(stop.start_ns + margin_ns) != at(stop.end_ns - margin_ns);
    });
  });
  return stops;
}

}  // namespace

std::vector<Interval> stops_of_ranks(const Trace& trace) {
  std::map<ProcessId, std::vector<Interval>> by_process;
  for (const ProcessStop& stop : stops_in(trace))
    by_process[stop.process].push_back({stop.start_ns, stop.end_ns});
  if (by_process.empty()) return {};
  const Timeline timeline(trace);
  std::vector<Interval> stops;
  for (const Steps& rank : find_ranks(timeline)) {
    std::ranges::copy(confirmed(timeline, rank.process, by_process[rank.process]),
                      std::back_inserter(stops));
  }
  return union_of(std::move(stops));
}

std::vector<Interval> with_stops(std::span<const Interval> pauses, std::vector<Interval> stops) {
  stops.insert(stops.end(), pauses.begin(), pauses.end());
  return union_of(std::move(stops));
}

}  // namespace gapscope::analyzers
