#include "analyzers/job/matching.h"

#include "analyzers/collectives/log_sums.h"

namespace gapscope::analyzers {
namespace {

/// What aligned clocks may still be off by.
constexpr int64_t kOverlapSlackNs = 20 * kMicrosecondNs;
/// Short collectives that end this close together may be one.
constexpr int64_t kSameEndNs = 100 * kMicrosecondNs;

struct Member {
  Interval at;
  int64_t met_before_ns = 0;
  uint32_t rank = 0;
  uint32_t group = 0;
  size_t meeting = 0;
};

/// All ranks' collectives of one kind and group.
struct CollectiveSeries {
  std::vector<Member> members;
  /// Otherwise those that run at the same time may be of different groups.
  bool has_one_group = true;
  /// Every rank of the series is in each collective, and stays until all have come.
  bool is_lockstep = true;
};

/// Each joins the earliest meeting that lacks its rank and had not ended when it began.
void number_in_lockstep(std::span<Member> by_end) {
  std::vector<int64_t> first_ends_ns;
  FlatMap<uint32_t, size_t> next_of_rank;
  for (Member& member : by_end) {
    size_t& next = next_of_rank[member.rank];
    const auto open = std::ranges::lower_bound(first_ends_ns, member.at.start_ns - kOverlapSlackNs);
    member.meeting = std::max(next, static_cast<size_t>(open - first_ends_ns.begin()));
    if (member.meeting == first_ends_ns.size()) first_ends_ns.push_back(member.at.end_ns);
    next = member.meeting + 1;
  }
}

/// Each joins the latest meeting if that lacks its rank and ended together with it.
void number_by_ends(std::span<Member> by_end) {
  size_t meeting = 0;
  int64_t first_end_ns = 0;
  int64_t longest_ns = 0;
  FlatMap<uint32_t, size_t> last_of_rank;
  for (Member& member : by_end) {
    size_t& last = last_of_rank[member.rank];
    longest_ns = std::max(longest_ns, member.at.duration_ns());
    if (last == meeting || member.at.start_ns - kOverlapSlackNs > first_end_ns ||
        member.at.end_ns - first_end_ns > std::max(kSameEndNs, longest_ns / 4)) {
      ++meeting;
      first_end_ns = member.at.end_ns;
      longest_ns = member.at.duration_ns();
    }
    member.meeting = last = meeting;
  }
}

void note_meeting(const CollectiveSeries& series, std::span<const Member> by_start,
                  std::vector<RankMatches>& matches) {
  if (by_start.size() < 2) return;
  const Member& last = by_start.back();
  for (const Member& member : by_start) {
    RankMatches& own = matches[member.rank];
    if (any_holds(own.logged, member.at.start_ns)) {
      ++own.matched;
      own.matched_by_guess += series.has_one_group ? 0 : 1;
    }
    const Interval wait = member.at.within({member.at.start_ns, last.at.start_ns});
    // Had the last to come been in a collective of its own, it would have left as much later.
    const bool was_released = 2 * std::abs(last.at.end_ns - member.at.end_ns) <= wait.duration_ns();
    if (!wait.empty() && (series.is_lockstep || was_released))
      own.delays.push_back({wait, 0, member.met_before_ns, last.rank, member.group});
  }
}

void match(CollectiveSeries series, std::vector<RankMatches>& matches) {
  std::vector<Member>& members = series.members;
  std::ranges::stable_sort(members, {}, [](const Member& each) { return each.at.end_ns; });
  series.is_lockstep ? number_in_lockstep(members) : number_by_ends(members);
  std::ranges::stable_sort(members, {},
                           [](const Member& m) { return std::pair(m.meeting, m.at.start_ns); });
  for (auto first = members.begin(); first != members.end();) {
    const auto end = std::find_if(first, members.end(),
                                  [&](const Member& m) { return m.meeting != first->meeting; });
    note_meeting(series, {first, end}, matches);
    first = end;
  }
}

/// A moment in which several collectives wait counts once.
void settle_delays(const CollectiveLog& log, RankMatches& matches) {
  std::vector<Delay> all = std::exchange(matches.delays, {});
  std::ranges::stable_sort(all, {}, [](const Delay& delay) { return delay.at.start_ns; });
  int64_t counted_until_ns = INT64_MIN;
  for (Delay delay : all) {
    const Interval rest = delay.at.within({counted_until_ns, INT64_MAX});
    counted_until_ns = std::max(counted_until_ns, delay.at.end_ns);
    for (const Interval logged : overlapping(matches.logged, rest)) {
      delay.at = rest.within(logged);
      delay.exposed_ns = exposed_ns_within(log, delay.at);
      matches.delays.push_back(delay);
    }
  }
}

}  // namespace

std::vector<RankMatches> match_collectives(std::span<const RankSummary> ranks,
                                           std::span<const size_t> origins) {
  std::vector<RankMatches> matches;
  std::map<std::tuple<size_t, std::string, CollectiveKind>, CollectiveSeries> all_series;
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
    const CollectiveLog& log = ranks[rank].log;
    matches.push_back({logged_time(log)});
    std::vector<std::array<CollectiveSeries*, kValueCount<CollectiveKind>>> own_series(
        log.groups.size());
    for (const auto& [at, group, kind] : log.collectives) {
      CollectiveSeries*& series = own_series[group][index_of(kind)];
      const int64_t met_before_ns =
          series != nullptr ? series->members.back().at.end_ns : at.start_ns;
      if (series == nullptr) {
        series = &all_series[{origins[rank], log.groups[group], kind}];
        series->has_one_group &= log.has_only_world || !log.groups[group].empty();
        series->is_lockstep = series->has_one_group && awaits_all(kind);
      }
      series->members.push_back({at, met_before_ns, rank, group});
    }
  }
  for (auto& [key, series] : all_series) match(std::move(series), matches);
  for (size_t rank = 0; rank < ranks.size(); ++rank) settle_delays(ranks[rank].log, matches[rank]);
  return matches;
}

}  // namespace gapscope::analyzers
