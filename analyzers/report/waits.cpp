#include "analyzers/report/waits.h"

#include "analyzers/device/critical_path.h"
#include "frameworks/devices/kernel_names.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kLongestCalls = 10;
constexpr size_t kCostliestGroups = 10;

struct Group {
  EventSum events;
  std::vector<const BlockingCall*> calls;
};

template <typename Key>
Key heaviest(const std::map<Key, int64_t>& ns) {
  const auto found =
      std::ranges::max_element(ns, {}, [](const auto& entry) { return entry.second; });
  return found != ns.end() ? found->first : Key{};
}

void describe_what_it_waited_for(const Rank& rank, const BlockingCall& blocked, Wait& wait) {
  const Trace& trace = rank.timeline.trace();
  Interval range = rank.timeline.interval(blocked.call);
  range.end_ns = std::min(range.end_ns, rank.graph[blocked.released_by].at.end_ns);
  std::map<std::string_view, int64_t> by_name;
  std::map<FrameId, int64_t> by_site;
  walk_critical_path(rank, range, blocked.released_by, [&](const PathSegment& segment) {
    if (segment.work == kNoWork) return;
    const Work& work = rank.graph[segment.work];
    const bool is_work = segment.at.start_ns >= work.at.start_ns;
    if (is_work && segment.work == blocked.own_copy) return;
    wait.waited[category_of(segment.activity)] += segment.at.duration_ns();
    if (!is_work) return;
    ++wait.waited_work;
    by_name[trace.name(rank.timeline[work.event].label)] += segment.at.duration_ns();
    by_site[rank.timeline.call_site(work.launch).site] += segment.at.duration_ns();
  });
  if (!by_name.empty()) wait.longest_work = frameworks::readable_kernel_name(heaviest(by_name));
  wait.launched_at = location_of(trace, heaviest(by_site));
}

Wait describe(const Rank& rank, const BlockingCall& blocked, const Group& group) {
  const Trace& trace = rank.timeline.trace();
  const Event& call = rank.timeline[blocked.call];
  const CallSite call_site = rank.timeline.call_site(blocked.call);
  Wait wait{.name = trace.role(call) == Role::launch
                        ? frameworks::readable_kernel_name(trace.name(call.label))
                        : std::string(trace.name(call.label)),
            .outer_operator = std::string(trace.name(call_site.outer_operator)),
            .place = location_of(trace, call_site.site),
            .host_ns = call.duration_ns,
            .queue_was_full = blocked.queue_was_full,
            .group = group.events,
            .leads_group = group.calls.front() == &blocked};
  if (blocked.own_copy != kNoWork) {
    const Event& copy = rank.timeline[rank.graph[blocked.own_copy].event];
    wait.has_copy = true;
    wait.own_ns = std::min(copy.duration_ns, call.duration_ns);
    wait.copy_ns = copy.duration_ns;
    wait.own_bytes = trace.details[copy.detail].bytes;
    wait.direction = trace.details[copy.detail].direction;
  }
  describe_what_it_waited_for(rank, blocked, wait);
  return wait;
}

}  // namespace

std::vector<Wait> longest_waits(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  const auto host_ns = [&](const BlockingCall* blocked) {
    return timeline[blocked->call].duration_ns;
  };
  std::map<std::tuple<LabelId, LabelId, FrameId, bool>, Group> by_call;
  for (const BlockingCall& blocked : rank.blocking) {
    if (timeline.interval(blocked.call)
            .within({rank.steps.steady.start_ns, rank.steady.end_ns})
            .empty())
      continue;
    const CallSite call_site = timeline.call_site(blocked.call);
    // Between windows the same call has no operator around it.
    const bool line_tells = timeline.trace().capture.windowed && is_set(call_site.site);
    Group& group =
        by_call[{timeline[blocked.call].label, line_tells ? LabelId{} : call_site.outer_operator,
                 call_site.site, blocked.own_copy != kNoWork}];
    group.events += {1, host_ns(&blocked)};
    group.calls.push_back(&blocked);
  }

  std::vector<std::pair<const BlockingCall*, const Group*>> candidates;
  std::vector<const Group*> groups;
  for (auto& [key, group] : by_call) {
    std::ranges::stable_sort(group.calls, std::greater(), host_ns);
    group.calls.resize(std::min(group.calls.size(), kLongestCalls));
    for (const BlockingCall* call : group.calls) candidates.emplace_back(call, &group);
    groups.push_back(&group);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group* g) { return g->events.duration_ns; });
  groups.resize(std::min(groups.size(), kCostliestGroups));
  std::ranges::stable_sort(candidates, std::greater(),
                           [&](const auto& c) { return host_ns(c.first); });

  std::vector<Wait> waits;
  for (const auto& [call, group] : candidates) {
    const bool leads = call == group->calls.front() && std::ranges::count(groups, group) > 0;
    if (leads || waits.size() < kLongestCalls) waits.push_back(describe(rank, *call, *group));
  }
  return waits;
}

}  // namespace gapscope::analyzers
