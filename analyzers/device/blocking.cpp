#include "analyzers/device/blocking.h"

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// The host and device clocks of a trace agree to about this.
constexpr int64_t kClockSlackNs = 5 * kMicrosecondNs;
/// A call that does not block can take this long when the host is busy.
constexpr int64_t kOrdinaryCallNs = 25 * kMicrosecondNs;
/// Drivers take about a thousand launches before they make the caller wait.
constexpr int64_t kFullQueue = 400;
/// Candidates further from the call's end than this many are not what released it.
constexpr size_t kMostCandidates = 256;

class BlockingFinder {
 public:
  BlockingFinder(const Timeline& timeline, const DeviceGraph& graph)
      : timeline_(&timeline), graph_(&graph) {}

  /// `previous` is the thread's call before this one that did anything.
  [[nodiscard]] BlockingCall examine(EventIndex call, EventIndex previous) const {
    BlockingCall found{.call = call, .own_copy = copy_of(call)};
    const Interval at = timeline_->interval(call);
    const Role role = timeline_->label(call).role;
    if (role == Role::synchronize) {
      found.released_by = last_awaited(call);
      found.own_copy = completed_copy(call, previous);
    } else if (found.own_copy != kNoWork && waits_for_its_copy(at, found.own_copy)) {
      found.released_by = found.own_copy;
    } else if (at.duration_ns() > (role == Role::none ? 4 : 1) * kOrdinaryCallNs) {
      found.released_by = released_without_asking(call, found);
    }
    return found;
  }

 private:
  [[nodiscard]] WorkIndex copy_of(EventIndex call) const {
    if (timeline_->label(call).role != Role::copy_call) return kNoWork;
    const auto launched = graph_->launched_by(call);
    const bool copies = !launched.empty() &&
                        timeline_->label((*graph_)[launched.back()].event).kind == EventKind::copy;
    return copies ? launched.back() : kNoWork;
  }

  /// Frameworks make a blocking copy of an asynchronous one and a synchronization right after it.
  [[nodiscard]] WorkIndex completed_copy(EventIndex call, EventIndex previous) const {
    const bool follows =
        previous != kNoEvent &&
        (*timeline_)[call].start_ns - (*timeline_)[previous].end_ns() < 2 * kOrdinaryCallNs;
    const WorkIndex copy = follows ? copy_of(previous) : kNoWork;
    // A copy that had ended before is the copy call's own wait.
    return copy != kNoWork && (*graph_)[copy].at.end_ns > (*timeline_)[previous].end_ns() ? copy
                                                                                          : kNoWork;
  }

  /// An upload from pageable memory returns once its last part is staged, just before it ends.
  [[nodiscard]] bool waits_for_its_copy(Interval call, WorkIndex work) const {
    const Interval copy = (*graph_)[work].at;

    // A copy that stays on the device can end during a slow call that never looked at it.
    const bool stays =
        direction_of(work) == CopyDirection::DtoD || direction_of(work) == CopyDirection::PtoP;
    if (stays && (copy.end_ns - call.start_ns < 2 * kOrdinaryCallNs ||
                  call.end_ns - copy.end_ns > kOrdinaryCallNs))
      return false;
    return copy.end_ns > call.start_ns &&
           (copy.end_ns <= call.end_ns || copy.start_ns + kOrdinaryCallNs < call.end_ns);
  }

  [[nodiscard]] CopyDirection direction_of(WorkIndex copy) const {
    return timeline_->trace().details[(*timeline_)[(*graph_)[copy].event].detail].direction;
  }

  [[nodiscard]] bool was_queued(WorkIndex work, EventIndex call) const {
    return work != kNoWork && (*graph_)[work].submitted_ns < (*timeline_)[call].start_ns;
  }

  /// The last earlier work to end during the call; at best, work that left its stream empty.
  [[nodiscard]] WorkIndex last_awaited(EventIndex call) const {
    const Interval at = timeline_->interval(call);
    const Sync* sync = graph_->sync_of(call);
    TrackId named{};
    if (sync != nullptr && sync->kind == SyncKind::stream) named = sync->stream;
    if (sync != nullptr && sync->kind == SyncKind::event) named = sync->awaited_stream;
    if (timeline_->events(named).empty()) named = {};
    const auto ended = graph_->ending_in({at.start_ns, at.end_ns + kClockSlackNs});
    WorkIndex latest = kNoWork;
    for (size_t back = 1; back <= std::min(ended.size(), kMostCandidates); ++back) {
      const WorkIndex index = ended[ended.size() - back];
      const Work& work = (*graph_)[index];
      if (!was_queued(index, call) || work.at.start_ns > at.end_ns ||
          (is_set(named) && (*timeline_)[work.event].track != named)) {
        continue;
      }
      if (latest == kNoWork) latest = index;
      if (work.at.end_ns < (*graph_)[latest].at.end_ns - 2 * kOrdinaryCallNs) break;
      if (!was_queued(graph_->next_on_stream(index), call)) return index;
    }
    return latest;
  }

  /// For a long call that is no synchronization, some work always ends meanwhile by chance. It was
  /// waited for only if the queue was full, or if the call returned as soon as its stream was
  /// empty.
  [[nodiscard]] WorkIndex released_without_asking(EventIndex call, BlockingCall& found) const {
    const Interval at = timeline_->interval(call);
    const WorkIndex last = last_awaited(call);
    if (last == kNoWork) return kNoWork;
    const bool submits = !graph_->launched_by(call).empty();
    if (graph_->pending_at(at.start_ns) >= kFullQueue &&
        was_queued(graph_->next_on_stream(last), call)) {
      found.queue_was_full = submits || timeline_->label(call).role != Role::allocation;
      return found.queue_was_full ? last : kNoWork;
    }
    const int64_t waited_ns = (*graph_)[last].at.end_ns - at.start_ns;
    const bool returned_at_once =
        waited_ns > kOrdinaryCallNs && ratio(waited_ns, at.duration_ns()) > 0.8;
    // Staging an upload takes its own time after the stream has been drained for it.
    const bool precedes_copy = found.own_copy != kNoWork &&
                               direction_of(found.own_copy) == CopyDirection::HtoD &&
                               (*graph_)[found.own_copy].previous == last;
    const bool drained = !was_queued(graph_->next_on_stream(last), call);
    return drained && (returned_at_once || precedes_copy) ? last : kNoWork;
  }

  const Timeline* timeline_;
  const DeviceGraph* graph_;
};

}  // namespace

std::vector<BlockingCall> find_blocking_calls(const Timeline& timeline, const DeviceGraph& graph,
                                              ProcessId process) {
  std::vector<BlockingCall> blocking;
  if (graph.work().empty()) return blocking;
  const BlockingFinder finder(timeline, graph);
  for (const TrackId thread : timeline.threads(process)) {
    EventIndex previous = kNoEvent;
    int64_t inside_until_ns = INT64_MIN;
    for (const EventIndex call : timeline.events(thread)) {
      const Label& label = timeline.label(call);
      const bool may_block = label.kind == EventKind::api || label.role == Role::synchronize;
      if (!may_block || timeline[call].start_ns < inside_until_ns) continue;
      inside_until_ns = timeline[call].end_ns();
      const BlockingCall found = finder.examine(call, previous);
      if (found.released_by != kNoWork) blocking.push_back(found);
      if (label.role != Role::none) previous = call;
    }
  }
  std::ranges::stable_sort(blocking, {},
                           [&](const BlockingCall& b) { return timeline[b.call].end_ns(); });
  return blocking;
}

}  // namespace gapscope::analyzers
