#include "analyzers/segments/trace_splitter.h"

#include "trace/model/left_out.h"
#include "trace/model/process_stops.h"

namespace gapscope::analyzers {
namespace {

/// A segment needs a reading of each thread's clocks on either side. Idle ones have one a second.
constexpr int64_t kClockMarginNs = 1'100'000'000;

Interval instant(int64_t time_ns) { return {time_ns, time_ns + 1}; }

Interval interval_of(const Event& event) {
  return {event.start_ns, std::max(event.end_ns(), event.start_ns + 1)};
}

bool is_pause(const Trace& trace, const Event& event) {
  return trace.kind(event) == EventKind::call && trace.name(event.label) == kPauseName;
}

/// Steps are told by where events begin and end, so one that is cut short must not pass for a
/// bound.
bool may_be_cut(const Label& label, Interval event, Interval segment) {
  const bool is_cut_at_start = event.start_ns < segment.start_ns;
  const bool is_cut_at_end = event.end_ns > segment.end_ns;
  if (label.role == Role::step_mark || label.role == Role::profiler_step)
    return !is_cut_at_start && !is_cut_at_end;
  if (!is_cut_at_end || label.kind == EventKind::compile || label.kind == EventKind::gc)
    return true;
  return is_cut_at_start && label.role != Role::optimizer_step;
}

template <typename Row>
void gather(const std::vector<Row>& all, std::span<const uint32_t> positions,
            std::vector<Row>& rows) {
  rows.clear();
  rows.reserve(positions.size());
  for (const uint32_t position : positions) rows.push_back(all[position]);
}

}  // namespace

std::vector<Interval> pauses_of(const Trace& trace) {
  std::vector<Interval> pauses;
  if (!has_pauses(trace)) return pauses;
  for (const Event& event : trace.events) {
    if (is_pause(trace, event)) pauses.push_back({event.start_ns, event.end_ns()});
  }
  if (const auto since_ns = metadata_number(trace, kPausedSinceKey))
    pauses.push_back({*since_ns, kTimeLimitNs});
  return union_of(std::move(pauses));
}

std::vector<Interval> detailed_segments(const Trace& trace, std::span<const Interval> breaks) {
  return gaps_between(breaks, {0, metadata_number(trace, kThinnedSinceKey).value_or(kTimeLimitNs)});
}

Trace empty_copy_of(const Trace& trace) {
  Trace copy;
  for (size_t id = 1; id < trace.strings.id_limit(); ++id)
    copy.strings.intern(trace.strings[static_cast<StringId>(id)]);
  copy.labels = trace.labels;
  copy.frames = trace.frames;
  copy.stacks = trace.stacks;
  copy.details = trace.details;
  copy.processes = trace.processes;
  copy.tracks = trace.tracks;
  copy.device_names = trace.device_names;
  copy.memory = trace.memory;
  copy.capture = trace.capture;
  copy.metadata = trace.metadata;
  for (const char* key :
       {kPausedSinceKey, kPausesUntilKey, kThinnedSinceKey, kThinnedSummaryKey, kStopsKey})
    copy.metadata.erase(key);
  return copy;
}

TraceSplitter::TraceSplitter(const Trace& whole, std::vector<Interval> segments)
    : whole_(&whole), segments_(std::move(segments)), rows_(segments_.size()) {
  note_calls();
  sort_events();
  const auto sort = [&](const auto& all, std::vector<uint32_t> Rows::*list, const auto& when) {
    for (uint32_t position = 0; position < all.size(); ++position) {
      for (Rows& rows : rows_during(when(all[position]))) (rows.*list).push_back(position);
    }
  };
  sort(whole.samples, &Rows::samples, [](const Sample& sample) { return instant(sample.time_ns); });
  sort(whole.thread_clocks, &Rows::clocks, [](const ThreadClock& clock) {
    return Interval{clock.time_ns - kClockMarginNs, clock.time_ns + kClockMarginNs};
  });
  sort(whole.windows, &Rows::windows, [](const Window& window) {
    return Interval{window.start_ns, window.end_ns};
  });
  sort(whole.tensor_edges, &Rows::edges, [&](const TensorEdge& edge) {
    return instant(whole.events[static_cast<size_t>(edge.consumer)].start_ns);
  });
  for (uint32_t position = 0; position < whole.syncs.size(); ++position) {
    const Sync& sync = whole.syncs[position];
    const size_t segment = segment_of_call(sync.process, sync.correlation);
    if (segment < rows_.size()) rows_[segment].syncs.push_back(position);
  }
}

std::span<TraceSplitter::Rows> TraceSplitter::rows_during(Interval range) {
  const std::span<const Interval> found = overlapping(segments_, range);
  if (found.empty()) return {};
  return std::span(rows_).subspan(static_cast<size_t>(found.data() - segments_.data()),
                                  found.size());
}

void TraceSplitter::note_calls() {
  for (const Event& event : whole_->events) {
    if (whole_->kind(event) != EventKind::api) continue;
    for (const Rows& rows : rows_during(instant(event.start_ns))) {
      std::vector<int64_t>& last = last_calls_[whole_->tracks[event.track].process];
      last.resize(rows_.size());
      int64_t& largest = last[static_cast<size_t>(&rows - rows_.data())];
      largest = std::max(largest, event.correlation);
    }
  }
  for (auto& [process, last] : last_calls_) {
    for (size_t i = 1; i < last.size(); ++i) last[i] = std::max(last[i], last[i - 1]);
  }
}

size_t TraceSplitter::segment_of_call(ProcessId process, int64_t correlation) const {
  const auto last = last_calls_.find(process);
  if (last == last_calls_.end() || correlation == 0) return rows_.size();
  return static_cast<size_t>(std::ranges::lower_bound(last->second, correlation) -
                             last->second.begin());
}

void TraceSplitter::sort_events() {
  for (uint32_t position = 0; position < whole_->events.size(); ++position) {
    const Event& event = whole_->events[position];
    if (is_pause(*whole_, event)) continue;
    const Label& label = whole_->labels[event.label];
    const Interval at = interval_of(event);
    for (Rows& rows : rows_during(at)) {
      const Interval segment = segments_[static_cast<size_t>(&rows - rows_.data())];
      if (runs_on_device(label.kind) || may_be_cut(label, at, segment))
        rows.events.push_back(position);
    }
    if (!runs_on_device(label.kind)) continue;
    // The device may still be at the last steps' work when the pause has begun.
    const size_t launched_in =
        segment_of_call(whole_->tracks[event.track].process, event.correlation);
    if (launched_in < rows_.size() && at.start_ns >= segments_[launched_in].end_ns)
      rows_[launched_in].events.push_back(position);
  }
}

void TraceSplitter::fill(size_t segment, Trace& part) const {
  const Interval range = segments_[segment];
  const Rows& rows = rows_[segment];
  const auto inside = [&](int64_t ns) { return std::clamp(ns, range.start_ns, range.end_ns); };
  gather(whole_->events, rows.events, part.events);
  for (Event& event : part.events) {
    if (runs_on_device(part.kind(event))) continue;
    event.duration_ns = inside(event.end_ns()) - inside(event.start_ns);
    event.start_ns = inside(event.start_ns);
  }
  gather(whole_->samples, rows.samples, part.samples);
  gather(whole_->thread_clocks, rows.clocks, part.thread_clocks);
  gather(whole_->syncs, rows.syncs, part.syncs);
  gather(whole_->windows, rows.windows, part.windows);
  for (Window& window : part.windows)
    window = {window.process, inside(window.start_ns), inside(window.end_ns)};

  const auto moved = [&](int64_t position) {
    const auto found = std::ranges::lower_bound(rows.events, position);
    return found != rows.events.end() && *found == position ? found - rows.events.begin()
                                                            : kUnknown;
  };
  gather(whole_->tensor_edges, rows.edges, part.tensor_edges);
  for (TensorEdge& edge : part.tensor_edges)
    edge = {moved(edge.producer), moved(edge.consumer), edge.argument, edge.tensor};
  std::erase_if(part.tensor_edges, [](const TensorEdge& edge) { return edge.consumer < 0; });

  for (const ProcessId id : whole_->processes.ids()) {
    part.processes[id].start_ns = inside(whole_->processes[id].start_ns);
    part.processes[id].end_ns = inside(whole_->processes[id].end_ns);
  }
}

}  // namespace gapscope::analyzers
