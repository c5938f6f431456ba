#include "analyzers/job/rank_parts.h"

#include <utility>

#include "analyzers/collectives/log_collectives.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

bool continues(const RankSummary& later, const RankSummary& earlier) {
  return later.rank == earlier.rank && later.pid == earlier.pid && later.host == earlier.host &&
         later.steady.start_ns >= earlier.steady.end_ns;
}

void append(RankSummary& rank, const RankSummary& later) {
  StepStats& steps = rank.steps;
  steps.count += later.steps.count;
  steps.median_ns +=
      scaled(later.steps.median_ns - steps.median_ns, ratio(later.steps.count, steps.count));
  steps.estimated = steps.estimated || later.steps.estimated;
  steps.margin_ns = std::max(steps.margin_ns, later.steps.margin_ns);
  std::ranges::copy(later.steps.trend_ns, std::back_inserter(steps.trend_ns));
  rank.ledger += later.ledger;
  rank.steady.cover(later.steady);
  append_collectives(rank, later);
}

}  // namespace

void join_parts_of_ranks(Report& job) {
  std::vector<RankSummary> parts = std::exchange(job.ranks, {});
  std::ranges::stable_sort(parts, {}, [](const RankSummary& part) {
    return std::tie(part.rank, part.pid, part.host, part.steady.start_ns);
  });
  std::vector<RankSummary>& ranks = job.ranks;
  for (RankSummary& part : parts) {
    if (!ranks.empty() && continues(part, ranks.back())) {
      append(ranks.back(), part);
    } else {
      ranks.push_back(std::move(part));
    }
  }
  if (ranks.size() == parts.size()) return;
  // These were summed over the parts, and are read as sums over the ranks.
  const double ranks_a_part = ratio(std::ssize(ranks), std::ssize(parts));
  for (auto& [name, calls] : job.calls_per_step) calls *= ranks_a_part;
}

}  // namespace gapscope::analyzers
