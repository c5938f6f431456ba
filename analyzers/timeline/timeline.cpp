#include "analyzers/timeline/timeline.h"

#include <tuple>

#include "analyzers/timeline/waiting_lines.h"
#include "base/merge_runs.h"
#include "base/numbers.h"
#include "trace/model/cpu_executor.h"

namespace gapscope::analyzers {
namespace {

/// Of events with the same times, which one is taken to enclose the other.
int depth_of(EventKind kind) {
  switch (kind) {
    case EventKind::call: return 0;
    case EventKind::range: return 1;
    case EventKind::op: return 2;
    default: return 3;
  }
}

bool is_wrapper(const Label& label) {
  return label.kind == EventKind::range || label.role == Role::backward ||
         label.role == Role::framework || label.role == Role::compiled_call;
}

bool names_work(const Label& label) {
  const bool is_step = label.role == Role::step_mark || label.role == Role::profiler_step;
  const bool is_incidental = label.role == Role::conversion || label.role == Role::profiler;
  return label.kind == EventKind::op ||
         (label.kind == EventKind::range && !is_step && !is_incidental);
}

ThreadClock clock_at(std::span<const ThreadClock> clocks, int64_t time_ns) {
  const auto after = std::ranges::upper_bound(clocks, time_ns, {}, &ThreadClock::time_ns);
  if (after == clocks.begin()) return clocks.front();
  if (after == clocks.end()) return clocks.back();
  const ThreadClock& before = *std::prev(after);
  const double share = ratio(time_ns - before.time_ns, after->time_ns - before.time_ns);
  const auto between = [&](int64_t ThreadClock::*field) {
    return before.*field + scaled((*after).*field - before.*field, share);
  };
  return {time_ns, before.track, between(&ThreadClock::cpu_ns), between(&ThreadClock::run_queue_ns),
          between(&ThreadClock::operators)};
}

}  // namespace

Timeline::Timeline(const Trace& trace)
    : trace_(&trace),
      tracks_(trace.tracks.id_limit()),
      processes_(trace.processes.id_limit()),
      call_sites_(trace.events.size()),
      uses_device_(trace.events.size()) {
  sort_tracks();
  describe_processes();
  for (const ProcessId process : trace.processes.ids()) {
    const FlatMap<int64_t, FrameId> sites = forward_sites(process);
    const WaitingLines waiting(*this, process);
    for (const TrackId thread : threads(process)) {
      nest(thread, sites);
      if (waiting.waits(thread)) continue;
      for (const EventIndex event : events(thread)) {
        FrameId& site = call_sites_[event].site;
        if (!is_set(site)) site = waiting.at((*this)[event].start_ns);
      }
    }
  }
}

void Timeline::sort_tracks() {
  const std::vector<Event>& all = trace_->events;
  std::vector<size_t> counts(tracks_.size());
  for (const Event& event : all) ++counts[index_of(event.track)];
  for (size_t track = 0; track < tracks_.size(); ++track)
    tracks_[track].events.reserve(counts[track]);
  for (EventIndex i = 0; i < all.size(); ++i) {
    TrackRows& track = tracks_[index_of(all[i].track)];
    if (trace_->kind(all[i]) != EventKind::scope) {
      track.events.push_back(i);
    } else {
      track.scopes.push_back(i);
      call_sites_[i].site = trace_->stacks[all[i].stack].user_frame;
    }
  }
  for (const Sample& sample : trace_->samples)
    tracks_[index_of(sample.track)].samples.push_back(sample);
  for (const ThreadClock& clock : trace_->thread_clocks) {
    tracks_[index_of(clock.track)].clocks.push_back(clock);
  }

  const auto precedes = [&](EventIndex a, EventIndex b) {
    if (all[a].start_ns != all[b].start_ns) return all[a].start_ns < all[b].start_ns;
    const auto tie_break = [&](const Event& e) {
      return std::tuple(-e.duration_ns, depth_of(trace_->kind(e)), e.correlation,
                        trace_->name(e.label));
    };
    return tie_break(all[a]) < tie_break(all[b]);
  };
  for (TrackRows& track : tracks_) {
    merge_runs(track.events, precedes);
    merge_runs(track.scopes, precedes);
    merge_runs_by(track.samples, &Sample::time_ns);
    merge_runs_by(track.clocks, &ThreadClock::time_ns);
  }
}

void Timeline::describe_processes() {
  for (const TrackId id : trace_->tracks.ids()) {
    const Track& track = trace_->tracks[id];
    ProcessRows& process = processes_[index_of(track.process)];
    (track.kind == TrackKind::thread ? process.threads : process.streams).push_back(id);
    for (const EventIndex event : events(id)) process.lifetime.cover(interval(event));
    for (const EventIndex scope : scopes(id)) process.lifetime.cover(interval(scope));
    for (const Sample& sample : samples(id))
      process.lifetime.cover({sample.time_ns, sample.time_ns});
  }
  for (const Window& window : trace_->windows) {
    processes_[index_of(window.process)].windows.push_back({window.start_ns, window.end_ns});
  }
  const auto place = [&](TrackId id) {
    return std::pair(trace_->tracks[id].device, trace_->tracks[id].number);
  };
  for (const ProcessId id : trace_->processes.ids()) {
    const Process& described = trace_->processes[id];
    ProcessRows& process = processes_[index_of(id)];
    std::ranges::stable_sort(process.threads, {}, place);
    std::ranges::stable_sort(process.streams, {}, place);
    if (described.end_ns != 0) process.lifetime.cover({described.start_ns, described.end_ns});
    if (process.lifetime == kNoInterval) process.lifetime = {};
    process.windows = union_of(trace_->capture.windowed ? std::move(process.windows)
                                                        : std::vector{process.lifetime});
  }
}

// Needed only where backward operators run on a thread of their own, which has no Python stack.
FlatMap<int64_t, FrameId> Timeline::forward_sites(ProcessId process) const {
  FlatMap<int64_t, FrameId> sites;
  // Between windows there are no operators, and the same work must not have two lines.
  if (streams(process).empty() || trace_->capture.windowed) return sites;
  for (const TrackId thread : threads(process)) {
    for (const EventIndex index : events(thread)) {
      const Event& event = (*this)[index];
      const FrameId site = trace_->stacks[event.stack].user_frame;
      if (event.correlation != 0 && is_set(site) && label(index).kind == EventKind::op) {
        sites[event.correlation] = site;  // the last with a number is the one that used it
      }
    }
  }
  return sites;
}

void Timeline::nest(TrackId thread, const FlatMap<int64_t, FrameId>& forward_sites) {
  TrackRows& rows = tracks_[index_of(thread)];
  std::vector<EventIndex> open;
  int64_t compiling_until_ns = INT64_MIN;
  for (const EventIndex index : events(thread)) {
    const Event& event = (*this)[index];
    while (!open.empty() && (*this)[open.back()].end_ns() <= event.start_ns) open.pop_back();
    CallSite nested = open.empty() ? CallSite{} : call_sites_[open.back()];
    const Label& own = label(index);
    if (const FrameId site = trace_->stacks[event.stack].user_frame; is_set(site)) {
      nested.site = site;
    } else if (own.kind == EventKind::op && !is_set(nested.site)) {
      const auto forward = forward_sites.find(event.correlation);
      if (forward != forward_sites.end()) nested.site = forward->second;
    }
    if (own.kind == EventKind::compile) {
      compiling_until_ns = std::max(compiling_until_ns, event.end_ns());
      rows.compiling.push_back(interval(index));
    }
    if (own.role == Role::profiler && event.duration_ns == 0) rows.notes.push_back(index);
    if (own.role != Role::none && own.kind != EventKind::api) {
      std::vector<EventIndex>& alike = rows.outermost[own.role];
      if (alike.empty() || event.start_ns >= (*this)[alike.back()].end_ns()) alike.push_back(index);
    }
    // What a compiler runs while it traces is not the program's work.
    if (names_work(own) && event.start_ns >= compiling_until_ns &&
        (!is_set(nested.outer_operator) || is_wrapper(trace_->labels[nested.outer_operator]))) {
      nested.outer_operator = event.label;
    }
    call_sites_[index] = nested;
    if (own.kind == EventKind::api) {
      for (auto outer = open.rbegin(); outer != open.rend() && !uses_device_[*outer]; ++outer) {
        uses_device_[*outer] = true;
      }
    }
    open.push_back(index);
  }
  rows.compiling = union_of(std::move(rows.compiling));
}

const std::vector<EventIndex>& Timeline::outermost(TrackId thread, Role role) const {
  static const std::vector<EventIndex> none;
  const auto& by_role = tracks_[index_of(thread)].outermost;
  const auto found = by_role.find(role);
  return found != by_role.end() ? found->second : none;
}

std::vector<EventIndex> Timeline::scopes(TrackId track, std::initializer_list<Role> roles) const {
  std::vector<EventIndex> found;
  for (const EventIndex scope : scopes(track)) {
    if (std::ranges::find(roles, label(scope).role) != roles.end()) found.push_back(scope);
  }
  return found;
}

bool Timeline::has_gpu(ProcessId process) const {
  return std::ranges::any_of(streams(process),
                             [&](TrackId id) { return !is_cpu_executor(trace_->tracks[id]); });
}

std::optional<ThreadClock> Timeline::clocks_over(TrackId thread, Interval range) const {
  const std::vector<ThreadClock>& clocks = tracks_[index_of(thread)].clocks;
  if (clocks.empty()) return {};
  const ThreadClock first = clock_at(clocks, range.start_ns);
  const ThreadClock last = clock_at(clocks, range.end_ns);
  return ThreadClock{last.time_ns - first.time_ns, thread, last.cpu_ns - first.cpu_ns,
                     last.run_queue_ns - first.run_queue_ns, last.operators - first.operators};
}

}  // namespace gapscope::analyzers
