#include "analyzers/results/report.h"

#include <algorithm>

#include "analyzers/results/sums.h"
#include "base/numbers.h"

namespace gapscope::analyzers {

void merge(Report& report, Report other) {
  add_fields(report, std::move(other));
  std::ranges::stable_sort(report.ranks, {}, &RankSummary::rank);
  std::ranges::stable_sort(report.waits, std::greater(), &Wait::host_ns);
}

const StepStats& Report::steps() const {
  const auto pace = [](const RankSummary& rank) { return rank.steps.median_ns; };
  return std::ranges::max_element(ranks, {}, pace)->steps;
}

int64_t Report::step_count() const {
  int64_t count = 0;
  for (const RankSummary& rank : ranks) count += rank.steps.count;
  return count;
}

int64_t Report::number_of(const RankSummary& rank) const {
  const bool numbered = ranks.front().rank != kUnknown &&
                        std::ranges::adjacent_find(ranks, {}, &RankSummary::rank) == ranks.end();
  return numbered ? rank.rank : &rank - ranks.data();
}

double Report::coverage() const {
  return steady_ns > 0 ? ratio(capture.windowed_ns, steady_ns) : 1;
}

}  // namespace gapscope::analyzers
