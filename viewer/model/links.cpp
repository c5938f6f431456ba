#include "viewer/model/links.h"

#include "analyzers/device/critical_path.h"

namespace gapscope::viewer {
namespace {

/// Bounds the search in an event as long as the run.
constexpr size_t kMostInnerEvents = 5000;
constexpr size_t kMostAwaitedWork = 1000;
constexpr size_t kMostWaits = 30;
/// So many fit across a view, at about three pixels each.
constexpr int64_t kThinnestWaitsInView = 400;

std::span<const analyzers::BlockingCall> waits_ending_in(const analyzers::Rank& rank,
                                                         Interval range) {
  const auto end_of = [&](const analyzers::BlockingCall& b) {
    return rank.timeline[b.call].end_ns();
  };
  return {std::ranges::lower_bound(rank.blocking, range.start_ns, {}, end_of),
          std::ranges::upper_bound(rank.blocking, range.end_ns, {}, end_of)};
}

/// What ends a wait is often a tiny copy, behind the kernel that is to blame.
Link link_of(const analyzers::Rank& rank, const analyzers::BlockingCall& blocked) {
  Interval wait = rank.timeline.interval(blocked.call);
  wait.end_ns = std::min(wait.end_ns, rank.graph[blocked.released_by].at.end_ns);
  if (const auto ended = rank.graph.ending_in(wait); ended.size() > kMostAwaitedWork)
    wait.start_ns = rank.graph[ended[ended.size() - kMostAwaitedWork]].at.end_ns;
  analyzers::PathSegment longest{{}, blocked.released_by};
  analyzers::walk_critical_path(rank, wait, blocked.released_by,
                                [&](const analyzers::PathSegment& segment) {
                                  if (segment.work != analyzers::kNoWork &&
                                      segment.at.start_ns >= rank.graph[segment.work].at.start_ns &&
                                      segment.at.duration_ns() > longest.at.duration_ns()) {
                                    longest = segment;
                                  }
                                });
  return {Link::Kind::wait, blocked.call, rank.graph[longest.work].event};
}

void add_links_of_work(const analyzers::Rank& rank, analyzers::EventIndex event,
                       std::vector<Link>& links) {
  const int64_t end_ns = rank.timeline[event].end_ns();
  for (const analyzers::WorkIndex index : rank.graph.ending_in({end_ns - 1, end_ns})) {
    const analyzers::Work& work = rank.graph[index];
    if (work.event == event && work.launch != analyzers::kNoEvent)
      links.push_back({Link::Kind::launch, work.launch, event});
  }
  // A call that waited for it is among the next to end, one for each thread at most.
  const auto later = waits_ending_in(rank, {end_ns, INT64_MAX});
  for (const analyzers::BlockingCall& blocked : later.first(std::min(later.size(), kMostWaits))) {
    if (link_of(rank, blocked).work == event) links.push_back(link_of(rank, blocked));
  }
}

void add_links_of_call(const analyzers::Rank& rank, analyzers::EventIndex call,
                       std::vector<Link>& links) {
  const int64_t end_ns = rank.timeline[call].end_ns();
  for (const analyzers::BlockingCall& blocked : waits_ending_in(rank, {end_ns, end_ns})) {
    if (blocked.call == call) links.push_back(link_of(rank, blocked));
  }
  for (const analyzers::WorkIndex index : rank.graph.launched_by(call))
    links.push_back({Link::Kind::launch, call, rank.graph[index].event});
}

}  // namespace

std::vector<Link> links_of(const Part& part, analyzers::EventIndex event) {
  const Event& own = part.timeline[event];
  const Track& track = part.trace.tracks[own.track];
  const TracedRank* traced = part.rank_of(track.process);
  std::vector<Link> links;
  if (traced == nullptr || traced->rank.graph.work().empty()) return links;
  if (track.kind == TrackKind::stream) {
    add_links_of_work(traced->rank, event, links);
  } else {
    const auto inner = part.timeline.starting_in(
        own.track, {own.start_ns, std::max(own.end_ns(), own.start_ns + 1)});
    for (const analyzers::EventIndex call : inner.first(std::min(inner.size(), kMostInnerEvents))) {
      if (links.size() >= kMostLinks) break;
      if (part.timeline[call].end_ns() <= own.end_ns())
        add_links_of_call(traced->rank, call, links);
    }
  }
  links.resize(std::min(links.size(), kMostLinks));
  return links;
}

std::vector<Link> links_in(const analyzers::Rank& rank, Interval view) {
  std::vector<Link> links;
  if (const auto work = rank.graph.ending_in(view); work.size() <= kMostLinks) {
    for (const analyzers::WorkIndex index : work) {
      if (rank.graph[index].launch != analyzers::kNoEvent)
        links.push_back({Link::Kind::launch, rank.graph[index].launch, rank.graph[index].event});
    }
  }
  const auto waits = waits_ending_in(rank, view);
  if (waits.size() > kMostInnerEvents) return links;
  std::vector<analyzers::BlockingCall> visible;
  std::ranges::copy_if(
      waits, std::back_inserter(visible), [&](const analyzers::BlockingCall& blocked) {
        return rank.timeline[blocked.call].duration_ns >= view.duration_ns() / kThinnestWaitsInView;
      });
  if (visible.size() > kMostWaits) return links;
  for (const analyzers::BlockingCall& blocked : visible) links.push_back(link_of(rank, blocked));
  return links;
}

}  // namespace gapscope::viewer
