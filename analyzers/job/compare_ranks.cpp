#include "analyzers/job/compare_ranks.h"

#include <fmt/format.h>

#include "analyzers/collectives/log_sums.h"
#include "analyzers/job/clocks.h"
#include "analyzers/job/late_ranks.h"
#include "analyzers/results/ranks.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

void find_missing_ranks(Report& job) {
  if (job.ranks.front().rank == kUnknown) return;
  // A number alone may be that of a task among others that have nothing to do with it.
  if (job.ranks.size() == 1 && job.job.world_size == kUnknown) return;
  std::vector<std::pair<int64_t, int64_t>>& missing = job.job.missing_ranks;
  int64_t last = -1;
  for (const RankSummary& rank : job.ranks) {
    if (rank.rank - 1 > last) missing.emplace_back(last + 1, rank.rank - 1);
    last = rank.rank;
  }
  if (job.job.world_size - 1 > last) missing.emplace_back(last + 1, job.job.world_size - 1);
  if (missing.empty()) return;
  if (job.ranks.size() == 1) {
    job.capture.warnings.push_back(fmt::format(
        "this is rank {} of {} alone, so waiting for the others counts as exposed communication; "
        "report on the folder with all their files to see who is late",
        job.ranks.front().rank, with_commas(job.job.world_size)));
    return;
  }
  const bool is_one = missing.size() == 1 && missing.front().first == missing.front().second;
  job.capture.warnings.push_back(fmt::format(
      "{}{} {} missing: there is no file, or no step in it; time spent waiting for {} counts as "
      "exposed communication",
      ranks_phrase(missing),
      job.job.world_size != kUnknown ? " of " + with_commas(job.job.world_size) : "",
      is_one ? "is" : "are", is_one ? "it" : "them"));
}

void add_up_delays(std::span<const RankMatches> matches, Report& job) {
  for (size_t rank = 0; rank < matches.size(); ++rank) {
    Communication& own = job.ranks[rank].communication;
    own.matched = matches[rank].matched;
    if (own.matched > 0) own.waiting_ns = own.late_ns = own.held_up_ns = 0;
    if (own.matched == 0) own.clock_margin_ns = kUnknown;
  }
  std::map<std::string, GroupSummary> groups;
  for (size_t position = 0; position < matches.size(); ++position) {
    RankSummary& rank = job.ranks[position];
    const std::vector<Interval>& logged = matches[position].logged;
    std::vector<GroupSummary*> own_groups;
    for (const std::string& name : rank.log.groups) {
      own_groups.push_back(&groups.try_emplace(name, GroupSummary{name}).first->second);
      own_groups.back()->ranks.push_back(job.number_of(rank));
    }
    for (const Collective& each : rank.log.collectives) {
      if (any_holds(logged, each.at.start_ns)) ++own_groups[each.group]->collectives;
    }
    // Where a long run was thinned, the logged part stands for the rest.
    const double growth = ratio(rank.ledger.total_ns(), covered_ns(logged, {INT64_MIN, INT64_MAX}));
    const double factor = growth > 1.01 ? growth : 1;
    int64_t left_ns = rank.ledger[Category::communication];
    for (const Delay& delay : matches[position].delays) {
      const int64_t exposed_ns = std::min(left_ns, scaled(delay.exposed_ns, factor));
      left_ns -= exposed_ns;
      rank.communication.waiting_ns =
          std::max<int64_t>(0, rank.communication.waiting_ns) + exposed_ns;
      own_groups[delay.group]->waiting_ns += exposed_ns;
      Communication& late = job.ranks[delay.late_rank].communication;
      late.late_ns = std::max<int64_t>(0, late.late_ns) + scaled(delay.at.duration_ns(), factor);
      late.held_up_ns = std::max<int64_t>(0, late.held_up_ns) + exposed_ns;
    }
  }
  for (auto& [name, group] : groups) job.job.groups.push_back(std::move(group));
}

void warn_of_doubts(std::span<const RankMatches> matches, Report& job) {
  std::vector<int64_t> unmatched;
  int64_t guesses = 0;
  for (size_t position = 0; position < matches.size(); ++position) {
    const RankSummary& rank = job.ranks[position];
    guesses += matches[position].matched_by_guess;
    if (rank.communication.collectives > 0 && rank.communication.matched == 0)
      unmatched.push_back(job.number_of(rank));
  }
  std::vector<std::string>& warnings = job.capture.warnings;
  if (!unmatched.empty() && job.ranks.size() > 1) {
    warnings.push_back(fmt::format(
        "no collective of {} matches another rank's, so who waited for whom is unknown; the files "
        "may be of different jobs or steps",
        ranks_phrase(unmatched)));
  }
  if (const std::vector<int64_t> brief = ranks_that_end_early(job); !brief.empty()) {
    warnings.push_back(fmt::format(
        "far fewer steps are recorded of {} than of the others; waiting for it at other "
        "times counts as exposed communication",
        ranks_phrase(brief)));
  }
  if (guesses > 0 && std::max(std::ssize(job.ranks), job.job.world_size) > 2) {
    warnings.push_back(fmt::format(
        "the trace names no process group for {}; those that ended together are taken to be one",
        counted(guesses, "collective")));
  }
  const auto twice = std::ranges::adjacent_find(job.ranks, [](const auto& a, const auto& b) {
    return a.rank == b.rank && a.rank != kUnknown;
  });
  if (twice != job.ranks.end() && !job.job.groups.empty()) {
    warnings.push_back(fmt::format(
        "several processes are rank {}, as after a restart or with files of two jobs, so the ranks "
        "are numbered by position",
        twice->rank));
  }
}

}  // namespace

void compare_ranks(Report& job) {
  find_missing_ranks(job);
  const std::vector<size_t> origins = align_clocks(job.ranks);
  const std::vector<RankMatches> matches = match_collectives(job.ranks, origins);
  add_up_delays(matches, job);
  warn_of_doubts(matches, job);
  find_late_ranks(matches, job);
  // Nobody here waits for a lone rank.
  if (job.ranks.size() == 1) job.ranks.front().communication.late_ns = 0;
}

}  // namespace gapscope::analyzers
