#include "analyzers/device/exposed_work.h"

namespace gapscope::analyzers {
namespace {

/// A gap is a near tie if the run before it is more than this many times as long.
constexpr int64_t kRunsInNearTie = 10;

/// The first work of that stream. Collectives do not count: they spin while they wait for peers.
WorkIndex main_stream(const Timeline& timeline, const DeviceGraph& graph) {
  WorkIndex best = kNoWork;
  WorkIndex first = kNoWork;
  int64_t most_ns = 0;
  int64_t computing_ns = 0;
  for (WorkIndex index = 0; index < graph.work().size(); ++index) {
    if (graph[index].previous == kNoWork) {
      first = index;
      computing_ns = 0;
    }
    const Label& label = timeline.label(graph[index].event);
    if (label.kind == EventKind::kernel && label.role != Role::communication) {
      computing_ns += graph[index].at.duration_ns();
    }
    if (computing_ns > most_ns) {
      most_ns = computing_ns;
      best = first;
    }
  }
  return best;
}

bool was_queued_behind(const Timeline& timeline, const Work& work, const Work& previous) {
  return work.launch == kNoEvent || work.launch == previous.launch ||
         std::min(timeline[work.launch].end_ns(), work.at.start_ns) <= previous.at.end_ns;
}

}  // namespace

std::vector<Exposure> exposed_work(const Timeline& timeline, const DeviceGraph& graph,
                                   int64_t end_ns) {
  std::vector<Exposure> exposures;
  WorkIndex first = main_stream(timeline, graph);
  for (WorkIndex last = first; last != kNoWork; last = graph.next_on_stream(last)) {
    const WorkIndex next = graph.next_on_stream(last);
    if (next != kNoWork && was_queued_behind(timeline, graph[next], graph[last])) continue;
    const Interval gap{graph[last].at.end_ns, next != kNoWork ? graph[next].at.start_ns : end_ns};
    const int64_t until_ns = gap.start_ns - gap.duration_ns();
    if (gap.duration_ns() < (gap.start_ns - graph[first].at.start_ns) / kRunsInNearTie &&
        until_ns > graph[first].at.start_ns) {
      WorkIndex holder = last;
      while (graph[holder].at.start_ns >= until_ns) --holder;
      exposures.push_back({std::min(until_ns, graph[holder].at.end_ns), holder});
    }
    first = next;
  }
  return exposures;
}

}  // namespace gapscope::analyzers
