#include "analyzers/timeline/waiting_lines.h"

#include <set>

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

WaitingLines::WaitingLines(const Timeline& timeline, ProcessId process) {
  const Trace& trace = timeline.trace();
  const auto line_of = [&](FrameId frame) {
    return std::pair(trace.frames[frame].file, trace.frames[frame].line);
  };
  for (const TrackId thread : timeline.threads(process)) {
    std::set<std::pair<StringId, int32_t>> lines;
    for (const Sample& sample : timeline.samples(thread)) {
      const FrameId site = trace.stacks[sample.stack].user_frame;
      if (!sample.blocked || sample.activity != Activity::autograd || !is_set(site)) continue;
      sightings_.emplace_back(sample.time_ns, site);
      lines.insert(line_of(site));
    }
    if (lines.empty()) continue;
    waiting_threads_.push_back(thread);
    // A pass may be shorter than the time between samples, but it begins by filling in a gradient.
    for (const EventIndex event : timeline.events(thread)) {
      const FrameId site = trace.stacks[timeline[event].stack].user_frame;
      if (timeline.label(event).kind == EventKind::api && lines.contains(line_of(site))) {
        sightings_.emplace_back(timeline[event].start_ns, site);
      }
    }
  }
  std::ranges::sort(sightings_);
}

FrameId WaitingLines::at(int64_t time_ns) const {
  if (sightings_.empty()) return {};
  const auto after =
      std::ranges::upper_bound(sightings_, time_ns, {}, [](const auto& s) { return s.first; });
  return (after == sightings_.begin() ? after : std::prev(after))->second;
}

bool WaitingLines::waits(TrackId thread) const {
  return std::ranges::count(waiting_threads_, thread) > 0;
}

}  // namespace gapscope::analyzers
