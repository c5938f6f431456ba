#include "analyzers/collectives/log_collectives.h"

#include "analyzers/collectives/log_sums.h"
#include "analyzers/collectives/log_work.h"
#include "frameworks/collectives.h"
#include "trace/model/process_groups.h"

namespace gapscope::analyzers {
namespace {

uint32_t position_of(const std::string& group, std::vector<std::string>& groups) {
  const auto position = static_cast<uint32_t>(std::ranges::find(groups, group) - groups.begin());
  if (position == groups.size()) groups.push_back(group);
  return position;
}

/// Tells which process group a collective ran in.
class Groups {
 public:
  explicit Groups(const Rank& rank) : trace_(&rank.timeline.trace()) {
    const int64_t world_size = count_in_metadata(*trace_, kWorldSizeKey);
    bool has_subgroup = false;
    for (const TrackId thread : rank.timeline.threads(rank.steps.process)) {
      for (const EventIndex event : rank.timeline.events(thread)) {
        if (rank.timeline.label(event).role != Role::profiler) continue;
        const std::optional<GroupEvent> group = group_event(*trace_, rank.timeline[event]);
        if (!group) continue;
        has_subgroup = has_subgroup || group->size != world_size;
        for (const int64_t tid : group->threads)
          of_threads_[{tid, rank.timeline[event].start_ns}] = group->name;
      }
    }
    has_only_world_ = world_size == 2 || count_in_metadata(*trace_, kGroupCountKey) == 1 ||
                      (!of_threads_.empty() && !has_subgroup);
  }

  [[nodiscard]] bool has_only_world() const { return has_only_world_; }

  std::string of(const Event& event, CollectiveKind kind) {
    const auto [named, is_new] = of_details_.try_emplace(event.detail);
    if (is_new) named->second = group_named_by(*trace_, event.detail);
    const Track& track = trace_->tracks[event.track];
    // Sending and receiving run on the caller's thread, which is no group's.
    if (!named->second.empty() || track.kind != TrackKind::thread ||
        kind == CollectiveKind::send_receive) {
      return named->second;
    }
    const auto later = of_threads_.upper_bound({track.number, event.start_ns});
    if (later == of_threads_.begin() || std::prev(later)->first.first != track.number) return "";
    return std::prev(later)->second;
  }

 private:
  const Trace* trace_;
  /// By thread, and since when: a later group may get the same thread id.
  std::map<std::pair<int64_t, int64_t>, std::string> of_threads_;
  std::map<DetailId, std::string> of_details_;
  bool has_only_world_ = false;
};

CollectiveLog collectives_of(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  const Trace& trace = timeline.trace();
  const std::vector<std::optional<CollectiveKind>> kinds = frameworks::collective_kinds(trace);
  if (kinds.empty()) return {};
  Groups groups(rank);
  CollectiveLog log{.has_only_world = groups.has_only_world()};
  const ProcessId process = rank.steps.process;
  for (const auto tracks : {timeline.threads(process), timeline.streams(process)}) {
    for (const TrackId track : tracks) {
      for (const EventIndex index : timeline.events(track)) {
        const Event& event = timeline[index];
        const std::optional<CollectiveKind> kind = kinds[index_of(event.label)];
        if (!kind || trace.details[event.detail].collective_ranks == 1) continue;
        log.collectives.push_back(
            {timeline.interval(index), position_of(groups.of(event, *kind), log.groups), *kind});
      }
    }
  }
  std::ranges::stable_sort(log.collectives, {}, [](const Collective& c) { return c.at.start_ns; });
  return log;
}

}  // namespace

void log_collectives(const Rank& rank, RankSummary& summary) {
  CollectiveLog& log = summary.log = collectives_of(rank);
  if (log.collectives.empty() || rank.steady.empty()) return;
  log_work(rank, summary.ledger[Category::communication], log);
  std::vector<Interval> in_flight;
  for (const Collective& collective : log.collectives) {
    summary.communication.collectives += rank.steady.holds(collective.at.start_ns) ? 1 : 0;
    in_flight.push_back(collective.at.within(rank.steady));
  }
  int64_t hidden_ns = 0;
  for (const Interval interval : union_of(std::move(in_flight)))
    hidden_ns += interval.duration_ns() - exposed_ns_within(log, interval);
  summary.communication.hidden_ns = std::max<int64_t>(0, hidden_ns);
}

void append_collectives(RankSummary& rank, const RankSummary& later) {
  rank.communication.collectives += later.communication.collectives;
  rank.communication.hidden_ns += later.communication.hidden_ns;
  CollectiveLog& log = rank.log;
  const CollectiveLog& more = later.log;
  log.has_only_world = log.has_only_world || more.has_only_world;
  log.files.insert(log.files.end(), more.files.begin(), more.files.end());
  for (Collective collective : more.collectives) {
    collective.group = position_of(more.groups[collective.group], log.groups);
    log.collectives.push_back(collective);
  }
  log.exposed_times.insert(log.exposed_times.end(), more.exposed_times.begin(),
                           more.exposed_times.end());
  for (SiteTime time : more.site_times) {
    time.site += static_cast<uint32_t>(log.sites.size());
    log.site_times.push_back(time);
  }
  log.sites.insert(log.sites.end(), more.sites.begin(), more.sites.end());
}

}  // namespace gapscope::analyzers
