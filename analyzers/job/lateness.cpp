#include "analyzers/job/lateness.h"

#include "analyzers/collectives/log_sums.h"

namespace gapscope::analyzers {
namespace {

/// The many short waits of any job would hide the steps in which something happened.
constexpr double kExaminedShare = 0.9;
constexpr size_t kMostExcesses = 5;

/// A step of the rank without its communication; 0 where it has no steps.
int64_t own_step_ns(const RankSummary& rank) {
  if (rank.steps.source == StepSource::whole_run || rank.steps.count == 0) return 0;
  return (rank.ledger.total_ns() - rank.ledger[Category::communication]) / rank.steps.count;
}

/// Each reaches a whole step back, over which two ranks that keep pace do the same.
std::vector<Interval> run_ups(const RankSummary& waiter, std::vector<Delay> delays,
                              int64_t wanted_ns) {
  std::ranges::stable_sort(delays, std::greater(), &Delay::exposed_ns);
  const int64_t step_ns = own_step_ns(waiter);
  std::vector<Interval> intervals;
  for (const Delay& delay : delays) {
    if (wanted_ns <= 0) break;
    wanted_ns -= delay.exposed_ns;
    intervals.push_back(
        {std::min(delay.at.start_ns - step_ns, delay.met_before_ns), delay.at.end_ns});
  }
  std::ranges::sort(intervals, {}, &Interval::start_ns);
  return union_of(std::move(intervals));
}

void add_work(const CollectiveLog& log, std::span<const Interval> intervals, int64_t sign,
              std::map<Task, Ledger>& sums) {
  std::vector<int64_t> by_site_ns(log.sites.size());
  for (const Interval interval : intervals) {
    for_each_within(log.site_times, interval,
                    [&](const SiteTime& time, int64_t ns) { by_site_ns[time.site] += ns; });
  }
  for (size_t i = 0; i < by_site_ns.size(); ++i) {
    const CodeSite& site = log.sites[i];
    if (site.category != Category::communication && by_site_ns[i] != 0)
      sums[Task::of(site)][site.category] += sign * by_site_ns[i];
  }
}

std::map<uint32_t, int64_t> waits_by_rank(const RankMatches& waiter,
                                          std::span<const Interval> intervals) {
  std::map<uint32_t, int64_t> waits_ns;
  for (const Delay& delay : waiter.delays) {
    if (!overlapping(intervals, delay.at).empty()) waits_ns[delay.late_rank] += delay.exposed_ns;
  }
  return waits_ns;
}

void explain(uint32_t late, std::span<const RankSummary> ranks,
             std::span<const RankMatches> matches, Lateness& lateness) {
  const RankSummary& waiter = ranks[lateness.waiter];
  const RankMatches& waits = matches[lateness.waiter];
  std::vector<Delay> delays;
  std::ranges::copy_if(waits.delays, std::back_inserter(delays),
                       [&](const Delay& delay) { return delay.late_rank == late; });
  const std::vector<Interval> intervals =
      run_ups(waiter, std::move(delays), scaled(lateness.waited_ns, kExaminedShare));
  std::map<uint32_t, int64_t> of_waiter_ns = waits_by_rank(waits, intervals);
  lateness.examined_ns = of_waiter_ns[late];

  std::map<Task, Ledger> excesses;
  add_work(ranks[late].log, intervals, 1, excesses);
  add_work(waiter.log, intervals, -1, excesses);
  for (const auto& [task, ledger] : excesses) {
    if (ledger.total_ns() > 0)
      lateness.excesses.push_back({task, ledger.ranked().front(), ledger.total_ns()});
  }
  std::ranges::stable_sort(lateness.excesses, std::greater(), &Excess::ns);
  if (lateness.excesses.size() > kMostExcesses) lateness.excesses.resize(kMostExcesses);

  int64_t most_ns = lateness.examined_ns / 2;
  if (!lateness.excesses.empty()) most_ns = std::max(most_ns, lateness.excesses.front().ns);
  for (const auto& [third, ns] : waits_by_rank(matches[late], intervals)) {
    if (third == lateness.waiter || ns - of_waiter_ns[third] <= most_ns) continue;
    most_ns = ns - of_waiter_ns[third];
    lateness.upstream = third;
  }
  if (!matches[late].logged.empty())
    lateness.head_start_ns = matches[late].logged.front().start_ns - waits.logged.front().start_ns;
}

}  // namespace

Task Task::of(const CodeSite& site) {
  const bool is_named = site.place.known() || !site.outer_operator.empty();
  return {site.place, site.outer_operator, is_named ? std::nullopt : std::optional(site.category)};
}

std::vector<Lateness> explain_lateness(std::span<const RankSummary> ranks,
                                       std::span<const RankMatches> matches) {
  std::vector<Lateness> all(ranks.size());
  for (uint32_t waiter = 0; waiter < ranks.size(); ++waiter) {
    for (const auto& [late, ns] : waits_by_rank(matches[waiter], matches[waiter].logged)) {
      if (ns > all[late].waited_ns) all[late] = {waiter, ns};
    }
  }
  for (uint32_t late = 0; late < ranks.size(); ++late) {
    if (all[late].waited_ns > 0) explain(late, ranks, matches, all[late]);
  }
  return all;
}

}  // namespace gapscope::analyzers
