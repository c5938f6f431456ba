// Puts a trace in order, and gives each host event the user's line and the operator it belongs to.
//
// A trace's events come in any order, and few have a stack of their own. Each track is sorted by
// start, and then swept once with a stack of the open events, from which an event inherits:
//
//   [ linear, called at train.py:12     ]    site train.py:12, outer operator linear
//      [ addmm                       ]       the same, although it has no stack
//          [ launch ]                        the same
//
// A backward operator on a thread without Python has nothing to inherit. It takes the line of its
// forward operator, or else the line that waits for it (waiting_lines.h).
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/interval.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// A position in `Trace::events`.
using EventIndex = uint32_t;
constexpr EventIndex kNoEvent = UINT32_MAX;

/// What an event owes to the events around it.
struct CallSite {
  /// The user's line: its own, or that of what encloses it, or a backward operator's forward one.
  FrameId site{};
  /// The outermost operator around it that is more than a wrapper, which may be itself; with
  /// none, the innermost wrapper or range.
  LabelId outer_operator{};
};

/// A trace in time order, track by track. It takes 12 bytes an event and O(n log n) to build, and
/// does not depend on the order in which events were stored.
class Timeline {
 public:
  explicit Timeline(const Trace& trace);

  [[nodiscard]] const Trace& trace() const { return *trace_; }
  const Event& operator[](EventIndex event) const { return trace_->events[event]; }
  [[nodiscard]] const Label& label(EventIndex event) const {
    return trace_->labels[trace_->events[event].label];
  }
  [[nodiscard]] Interval interval(EventIndex event) const {
    return {trace_->events[event].start_ns, trace_->events[event].end_ns()};
  }

  /// By start; of two that start together, the enclosing one comes first.
  [[nodiscard]] std::span<const EventIndex> events(TrackId track) const {
    return tracks_[index_of(track)].events;
  }
  /// In the same order. They are not among `events`, and those of asyncio tasks may overlap.
  [[nodiscard]] std::span<const EventIndex> scopes(TrackId track) const {
    return tracks_[index_of(track)].scopes;
  }
  /// Those with one of the roles.
  [[nodiscard]] std::vector<EventIndex> scopes(TrackId track,
                                               std::initializer_list<Role> roles) const;
  /// Of a thread's events of one role, those that no other encloses. Calls into a device's runtime
  /// are not among them.
  [[nodiscard]] const std::vector<EventIndex>& outermost(TrackId thread, Role role) const;
  /// The profiler's own events of no length.
  [[nodiscard]] std::span<const EventIndex> notes(TrackId thread) const {
    return tracks_[index_of(thread)].notes;
  }
  /// When the thread compiles: in order, and disjoint.
  [[nodiscard]] std::span<const Interval> compiling(TrackId thread) const {
    return tracks_[index_of(thread)].compiling;
  }
  [[nodiscard]] std::span<const EventIndex> starting_in(TrackId track, Interval range) const {
    const auto start_of = [&](EventIndex event) { return (*this)[event].start_ns; };
    const auto first = std::ranges::lower_bound(events(track), range.start_ns, {}, start_of);
    return {first,
            std::ranges::lower_bound(first, events(track).end(), range.end_ns, {}, start_of)};
  }
  [[nodiscard]] std::span<const Sample> samples(TrackId track) const {
    return tracks_[index_of(track)].samples;
  }
  [[nodiscard]] std::span<const TrackId> threads(ProcessId process) const {
    return processes_[index_of(process)].threads;
  }
  [[nodiscard]] std::span<const TrackId> streams(ProcessId process) const {
    return processes_[index_of(process)].streams;
  }

  [[nodiscard]] bool is_main(TrackId thread) const {
    const Track& track = trace_->tracks[thread];
    return track.number == trace_->processes[track.process].pid;
  }
  /// Whether any of its streams is not that of an executor on the CPU.
  [[nodiscard]] bool has_gpu(ProcessId process) const;

  /// Of host events only; a device event has that of its launch.
  [[nodiscard]] CallSite call_site(EventIndex event) const {
    return event == kNoEvent ? CallSite{} : call_sites_[event];
  }
  /// Whether a host event contains a call into a device's runtime.
  [[nodiscard]] bool uses_device(EventIndex event) const { return uses_device_[event]; }

  /// From the first to the last thing known of the process.
  [[nodiscard]] Interval lifetime(ProcessId process) const {
    return processes_[index_of(process)].lifetime;
  }
  /// Where every operator of the process was recorded.
  [[nodiscard]] std::span<const Interval> windows(ProcessId process) const {
    return processes_[index_of(process)].windows;
  }

  /// How far each of a thread's clocks advanced over `range`; nothing if they were never read.
  [[nodiscard]] std::optional<ThreadClock> clocks_over(TrackId thread, Interval range) const;

 private:
  struct TrackRows {
    std::vector<EventIndex> events;
    std::vector<EventIndex> scopes;
    std::map<Role, std::vector<EventIndex>> outermost;
    std::vector<EventIndex> notes;
    std::vector<Interval> compiling;
    std::vector<Sample> samples;
    std::vector<ThreadClock> clocks;
  };
  struct ProcessRows {
    std::vector<TrackId> threads;
    std::vector<TrackId> streams;
    std::vector<Interval> windows;
    Interval lifetime = kNoInterval;
  };

  void sort_tracks();
  void describe_processes();
  void nest(TrackId thread, const FlatMap<int64_t, FrameId>& forward_sites);
  [[nodiscard]] FlatMap<int64_t, FrameId> forward_sites(ProcessId process) const;

  const Trace* trace_;
  std::vector<TrackRows> tracks_;
  std::vector<ProcessRows> processes_;
  std::vector<CallSite> call_sites_;
  std::vector<bool> uses_device_;
};

}  // namespace gapscope::analyzers
