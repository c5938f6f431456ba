#include "analyzers/device/device_graph.h"

#include <numeric>

#include "base/merge_runs.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kLeastLatencyNs = 5 * kMicrosecondNs;
constexpr int64_t kMostLatencyNs = 25 * kMicrosecondNs;

}  // namespace

/// A process's runtime calls by correlation. Where a call and the driver call inside it share a
/// number, the outer one is found.
class DeviceGraph::Calls {
 public:
  Calls(const Timeline& timeline, ProcessId process) {
    if (timeline.streams(process).empty()) return;
    for (const TrackId thread : timeline.threads(process)) {
      for (const EventIndex event : timeline.events(thread)) {
        if (timeline.label(event).kind == EventKind::api && timeline[event].correlation != 0) {
          calls_.push_back({timeline[event].correlation, event});
        }
      }
    }
    merge_runs_by(calls_, &Call::correlation);
  }

  [[nodiscard]] EventIndex find(int64_t correlation) const {
    const auto found = std::ranges::lower_bound(calls_, correlation, {}, &Call::correlation);
    return found != calls_.end() && found->correlation == correlation ? found->event : kNoEvent;
  }

  /// Correlations count up, so a lower one than any call's is from before the recording began.
  [[nodiscard]] bool began_after(int64_t correlation) const {
    return correlation != 0 && !calls_.empty() && correlation < calls_.front().correlation;
  }

 private:
  struct Call {
    int64_t correlation;
    EventIndex event;
  };
  std::vector<Call> calls_;
};

DeviceGraph::DeviceGraph(const Timeline& timeline, ProcessId process) : timeline_(&timeline) {
  size_t count = 0;
  for (const TrackId stream : timeline.streams(process)) count += timeline.events(stream).size();
  work_.reserve(count);
  for (const TrackId stream : timeline.streams(process)) {
    const auto first = static_cast<WorkIndex>(work_.size());
    for (const EventIndex event : timeline.events(stream)) {
      if (!runs_on_device(timeline.label(event).kind)) continue;
      const auto index = static_cast<WorkIndex>(work_.size());
      work_.push_back({.at = timeline.interval(event),
                       .event = event,
                       .previous = index > first ? index - 1 : kNoWork});
    }
    stream_bounds_[stream] = {first, static_cast<WorkIndex>(work_.size())};
  }
  for (const Sync& sync : timeline.trace().syncs) {
    if (sync.process == process) syncs_[sync.correlation] = &sync;
  }
  {
    const Calls calls(timeline, process);
    link_launches(calls);
    link_stream_waits(calls);
    build_backlog(calls);
  }
  build_indexes();
  measure_launch_latency();
}

void DeviceGraph::link_launches(const Calls& calls) {
  for (Work& work : work_) {
    if (work.previous != kNoWork) work.submitted_ns = work_[work.previous].submitted_ns;
    work.launch = calls.find((*timeline_)[work.event].correlation);
    if (work.launch == kNoEvent) {
      ++work_without_launch_;
      continue;
    }

    const int64_t called_ns = (*timeline_)[work.launch].start_ns;
    work_before_launch_ += work.at.start_ns < called_ns ? 1 : 0;
    work.submitted_ns = std::max(work.submitted_ns, called_ns);
  }
}

WorkIndex DeviceGraph::first_submitted_after(TrackId stream, int64_t time_ns) const {
  const auto [first, end] = stream_bounds_.at(stream);
  const auto found = std::ranges::upper_bound(work_.begin() + first, work_.begin() + end, time_ns,
                                              {}, &Work::submitted_ns);
  return static_cast<WorkIndex>(found - work_.begin());
}

void DeviceGraph::link_stream_waits(const Calls& calls) {
  for (const auto& [correlation, sync] : syncs_) {
    const EventIndex wait = calls.find(correlation);
    const EventIndex record = calls.find(sync->record_correlation);
    if (sync->kind != SyncKind::stream_wait || wait == kNoEvent || record == kNoEvent ||
        !stream_bounds_.contains(sync->stream) || !stream_bounds_.contains(sync->awaited_stream)) {
      continue;
    }
    const WorkIndex waiter = first_submitted_after(sync->stream, (*timeline_)[wait].start_ns);
    const WorkIndex after_event =
        first_submitted_after(sync->awaited_stream, (*timeline_)[record].start_ns);
    if (waiter == stream_bounds_.at(sync->stream)[1] ||
        after_event == stream_bounds_.at(sync->awaited_stream)[0]) {
      continue;
    }
    const WorkIndex source = after_event - 1;
    WorkIndex& awaited = work_[waiter].awaited;
    const auto lateness = [&](WorkIndex index) { return std::pair(work_[index].at.end_ns, index); };
    if (work_[source].at.start_ns < work_[waiter].at.start_ns &&
        (awaited == kNoWork || lateness(source) > lateness(awaited))) {
      awaited = source;
    }
  }
}

void DeviceGraph::build_indexes() {
  by_end_.resize(work_.size());
  std::iota(by_end_.begin(), by_end_.end(), 0);
  by_launch_ = by_end_;
  merge_runs_by(by_end_, [&](WorkIndex i) { return work_[i].at.end_ns; });
  merge_runs_by(by_launch_,
                [&](WorkIndex i) { return std::pair(work_[i].launch, work_[i].at.start_ns); });
}

void DeviceGraph::build_backlog(const Calls& calls) {
  backlog_.reserve(work_.size());
  for (const Work& work : work_) {
    // Work with no launch was submitted before it started, and mostly that is all we know.
    backlog_.emplace_back(work.launch == kNoEvent ? work.at.start_ns : work.submitted_ns,
                          work.at.end_ns);
  }
  // What was queued when the recording began belongs to none of its steps. It leads its stream,
  // and starts before the recorded launches' work has on all streams. (Some releases of CUPTI give
  // graphs stale correlations, so a low one proves nothing by itself.)
  int64_t caught_up_ns = INT64_MIN;
  std::vector<WorkIndex> unlaunched;
  for (const auto& [stream, bounds] : stream_bounds_) {
    WorkIndex index = bounds[0];
    for (; index < bounds[1] && work_[index].launch == kNoEvent; ++index)
      unlaunched.push_back(index);
    if (index < bounds[1]) caught_up_ns = std::max(caught_up_ns, work_[index].at.start_ns);
  }
  for (const WorkIndex index : unlaunched) {
    const Work& work = work_[index];
    if (work.at.start_ns <= caught_up_ns && calls.began_after((*timeline_)[work.event].correlation))
      backlog_[index].first = INT64_MIN;
  }
  merge_runs(backlog_, std::less());
  for (size_t i = 1; i < backlog_.size(); ++i) {
    backlog_[i].second = std::max(backlog_[i].second, backlog_[i - 1].second);
  }
}

void DeviceGraph::measure_launch_latency() {
  std::vector<int64_t> latencies_ns;
  for (const Work& work : work_) {
    if (work.launch == kNoEvent) continue;
    const int64_t launched_ns = (*timeline_)[work.launch].end_ns();
    const bool stream_idle =
        work.previous == kNoWork || work_[work.previous].at.end_ns < launched_ns;
    if (stream_idle && work.at.start_ns >= launched_ns)
      latencies_ns.push_back(work.at.start_ns - launched_ns);
  }
  launch_latency_ns_ =
      std::clamp(quantile(std::move(latencies_ns), 0.75), kLeastLatencyNs, kMostLatencyNs);
}

std::span<const WorkIndex> DeviceGraph::ending_in(Interval range) const {
  if (range.end_ns < range.start_ns) return {};
  const auto end_of = [&](WorkIndex i) { return work_[i].at.end_ns; };
  return {std::ranges::upper_bound(by_end_, range.start_ns, {}, end_of),
          std::ranges::upper_bound(by_end_, range.end_ns, {}, end_of)};
}

std::span<const WorkIndex> DeviceGraph::launched_by(EventIndex call) const {
  const auto launch_of = [&](WorkIndex i) { return work_[i].launch; };
  return {std::ranges::lower_bound(by_launch_, call, {}, launch_of),
          std::ranges::upper_bound(by_launch_, call, {}, launch_of)};
}

const Sync* DeviceGraph::sync_of(EventIndex call) const {
  const auto found = syncs_.find((*timeline_)[call].correlation);
  return found != syncs_.end() ? found->second : nullptr;
}

int64_t DeviceGraph::pending_at(int64_t time_ns) const {
  const auto submitted = std::ranges::upper_bound(backlog_, std::pair(time_ns, INT64_MAX));
  return (submitted - backlog_.begin()) - std::ssize(ending_in({INT64_MIN, time_ns}));
}

int64_t DeviceGraph::drained_after(int64_t time_ns) const {
  const auto later = std::ranges::lower_bound(backlog_, std::pair(time_ns, INT64_MIN));
  return later == backlog_.begin() ? time_ns : std::max(time_ns, std::prev(later)->second);
}

}  // namespace gapscope::analyzers
