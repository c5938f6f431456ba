#include "analyzers/device/host_lane.h"

#include <map>

namespace gapscope::analyzers {
namespace {

bool is_framework_work(const Label& label) {
  return label.kind == EventKind::op || label.kind == EventKind::api;
}

bool works_for_the_step(const Label& label) {
  return label.role == Role::backward || label.role == Role::launch ||
         label.role == Role::graph_launch;
}

std::vector<Interval> idle_stretches(const Timeline& timeline, TrackId thread, Interval lifetime) {
  std::vector<Interval> busy;
  for (const EventIndex event : timeline.events(thread)) {
    const Label& label = timeline.label(event);
    if (!is_framework_work(label) && label.role != Role::data_loading) continue;
    if (!busy.empty() && timeline[event].start_ns <= busy.back().end_ns) {
      busy.back().cover(timeline.interval(event));
    } else if (timeline[event].duration_ns > 0) {
      busy.push_back(timeline.interval(event));
    }
  }
  return gaps_between(busy, lifetime);
}

}  // namespace

void HostLane::follow_requests(std::span<const ServedRequest> requests) {
  int64_t until_ns = INT64_MIN;
  for (const ServedRequest& request : requests) {
    if (request.at.end_ns <= until_ns) continue;
    handovers_.push_back({std::max(until_ns, request.at.start_ns), request.at.end_ns});
    helpers_.push_back(request.thread);
    until_ns = request.at.end_ns;
  }
}

HostLane::HostLane(const Timeline& timeline, const Steps& steps) : stepping_thread_(steps.thread) {
  const ProcessId process = steps.process;
  follow_requests(steps.requests);
  if (steps.is_service() || timeline.threads(process).size() < 2) return;
  const std::vector<Interval> idle =
      idle_stretches(timeline, steps.thread, timeline.lifetime(process));
  // In each idle stretch, the stepping thread waits for the helper that finishes last.
  std::map<const Interval*, HostSpan> awaited;
  for (const TrackId thread : timeline.threads(process)) {
    if (thread == steps.thread) continue;
    std::vector<std::pair<const Interval*, Interval>> worked;
    for (const EventIndex event : timeline.events(thread)) {
      if (!works_for_the_step(timeline.label(event))) continue;
      const Interval at = timeline.interval(event);
      if (at.empty()) continue;
      if (!worked.empty() && at.within(*worked.back().first) == at) {
        worked.back().second.cover(at);
      } else if (const auto stretch = overlapping(idle, at);
                 stretch.size() == 1 && at.within(stretch.front()) == at) {
        worked.emplace_back(stretch.data(), at);
      }
    }
    for (const auto& [stretch, at] : worked) {
      HostSpan& last = awaited.try_emplace(stretch, HostSpan{thread, at}).first->second;
      if (at.end_ns > last.at.end_ns) last = {thread, at};
    }
  }
  for (const auto& [stretch, span] : awaited) {
    handovers_.push_back(span.at);
    helpers_.push_back(span.thread);
  }
}

void HostLane::split(Interval range, std::vector<HostSpan>& spans) const {
  for (const Interval& handover : overlapping(handovers_, range)) {
    if (handover.start_ns > range.start_ns) {
      spans.push_back({stepping_thread_, {range.start_ns, handover.start_ns}});
    }
    spans.push_back(
        {helpers_[static_cast<size_t>(&handover - handovers_.data())], handover.within(range)});
    range.start_ns = handover.end_ns;
  }
  if (!range.empty()) spans.push_back({stepping_thread_, range});
}

TrackId HostLane::thread_at(int64_t time_ns) const {
  const auto handover = overlapping(handovers_, {time_ns, time_ns + 1});
  return handover.empty() ? stepping_thread_
                          : helpers_[static_cast<size_t>(handover.data() - handovers_.data())];
}

}  // namespace gapscope::analyzers
