#include "recorder/retention/pause_filter.h"

#include "trace/model/left_out.h"

namespace gapscope::recorder {

void PauseFilter::refresh() {
  log_.read();
  pauses_.clear();
  for (int64_t time_ns = remembered_from_ns_; time_ns < kTimeLimitNs;) {
    const int64_t next_ns = std::min(log_.next_change_ns(time_ns), kTimeLimitNs);
    if (log_.is_paused(time_ns)) pauses_.push_back({time_ns, next_ns});
    time_ns = next_ns;
  }
  pauses_ = union_of(std::move(pauses_));
}

void PauseFilter::forget_before(int64_t time_ns) {
  const auto across = overlapping(pauses_, {time_ns, time_ns + 1});
  remembered_from_ns_ =
      std::max(remembered_from_ns_, across.empty() ? time_ns : across.front().start_ns);
  log_.forget_before(remembered_from_ns_);
}

bool PauseFilter::is_paused(Interval range) const {
  const auto found = overlapping(pauses_, {range.start_ns, range.start_ns + 1});
  return !found.empty() && range.end_ns <= found.front().end_ns;
}

std::vector<bool> PauseFilter::filter(Trace& trace, int64_t now_ns) {
  std::vector<bool> stays(trace.events.size(), true);
  for (size_t i = 0; i < stays.size(); ++i) {
    const Event& event = trace.events[i];
    if (is_paused({event.start_ns, event.end_ns()})) {
      stays[i] = false;
    } else if (trace.kind(event) == EventKind::api) {
      int64_t& last = last_kept_calls_[trace.tracks[event.track].process];
      last = std::max(last, event.correlation);
    }
  }
  if (pauses_.empty()) return stays;
  for (size_t i = 0; i < stays.size(); ++i) {
    const Event& event = trace.events[i];
    if (stays[i] || !runs_on_device(trace.kind(event)) || event.correlation == 0) continue;
    stays[i] = event.correlation <= last_kept_calls_[trace.tracks[event.track].process];
  }
  if (log_.is_paused(now_ns)) {
    std::erase_if(trace.syncs, [&](const Sync& sync) {
      return sync.correlation > last_kept_calls_[sync.process];
    });
  }
  std::erase_if(trace.samples, [&](const Sample& sample) {
    return is_paused({sample.time_ns, sample.time_ns});
  });
  return stays;
}

void PauseFilter::describe(int64_t until_ns, Trace& trace) const {
  const int64_t described_ns = metadata_number(trace, kPausesUntilKey).value_or(-1);
  const auto begun = overlapping(pauses_, {described_ns, until_ns});
  if (begun.empty()) return;
  trace.metadata.erase(kPausedSinceKey);
  for (Interval pause : begun) {
    if (pause.end_ns > until_ns || trace.tracks.id_limit() == 1) {
      trace.metadata[kPausedSinceKey] = std::to_string(pause.start_ns);
      return;
    }
    trace.metadata[kPausesUntilKey] = std::to_string(pause.end_ns);
    pause.start_ns = std::max(pause.start_ns, trace.processes[ProcessId{1}].start_ns);
    trace.events.push_back({.start_ns = pause.start_ns,
                            .duration_ns = pause.duration_ns(),
                            .label = trace.label(EventKind::call, Role::profiler, kPauseName),
                            .track = TrackId{1}});
  }
}

}  // namespace gapscope::recorder
