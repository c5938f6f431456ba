#include "experiment/stops.h"

#include <algorithm>
#include <vector>

#include "base/numbers.h"
#include "trace/model/process_stops.h"

namespace gapscope::experiment {

bool ran_during(const Trace& trace, std::span<const Interval> stops) {
  int64_t running = 0;
  int64_t inside = 0;
  for (const Sample& sample : trace.samples) {
    if (sample.blocked) continue;
    ++running;
    // A thread takes a moment to stop.
    const auto around = overlapping(stops, {sample.time_ns, sample.time_ns + 1});
    inside += !around.empty() && sample.time_ns > around.front().start_ns + kMillisecondNs ? 1 : 0;
  }
  return inside > 2 + running / 50;
}

void remove_stops(Trace& trace, std::span<const Interval> stops) {
  if (!stops.empty()) trace.metadata.erase(kStopsKey);  // the same ones, as the collector saw them
  std::vector<int64_t> earlier_ns = {0};
  for (const Interval stop : stops) earlier_ns.push_back(earlier_ns.back() + stop.duration_ns());
  const auto move = [&](int64_t& time_ns) {
    const auto next = std::ranges::upper_bound(stops, time_ns, {}, &Interval::end_ns);
    if (next != stops.end()) time_ns = std::min(time_ns, next->start_ns);
    time_ns -= earlier_ns[static_cast<size_t>(next - stops.begin())];
  };
  const auto move_ends = [&](auto& row) {
    move(row.start_ns);
    move(row.end_ns);
  };
  for (Event& event : trace.events) {
    Interval at{event.start_ns, event.end_ns()};
    move_ends(at);
    event.start_ns = at.start_ns;
    event.duration_ns = at.duration_ns();
  }
  // Being stopped is no wait of the program's.
  std::erase_if(trace.samples, [&](const Sample& sample) {
    return sample.blocked && !overlapping(stops, {sample.time_ns, sample.time_ns + 1}).empty();
  });
  for (Sample& sample : trace.samples) move(sample.time_ns);
  for (ThreadClock& clock : trace.thread_clocks) move(clock.time_ns);
  for (Window& window : trace.windows) move_ends(window);
  for (const ProcessId process : trace.processes.ids()) move_ends(trace.processes[process]);
}

}  // namespace gapscope::experiment
