#include "analyzers/results/ranks.h"

#include <fmt/format.h>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kMostRuns = 6;

}  // namespace

std::string ranks_phrase(std::span<const int64_t> numbers) {
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (const int64_t number : numbers) {
    if (runs.empty() || runs.back().second != number - 1) runs.emplace_back(number, number);
    runs.back().second = number;
  }
  return ranks_phrase(runs);
}

std::string ranks_phrase(std::span<const std::pair<int64_t, int64_t>> runs) {
  const bool is_one = runs.size() == 1 && runs.front().first == runs.front().second;
  std::vector<std::string> parts;
  for (const auto& [first, last] : runs.first(std::min(runs.size(), kMostRuns))) {
    parts.push_back(first == last
                        ? std::to_string(first)
                        : fmt::format("{}{}{}", first, last - 1 == first ? ", " : "-", last));
  }
  return fmt::format("{} {}{}", is_one ? "rank" : "ranks", fmt::join(parts, ", "),
                     runs.size() > kMostRuns ? " and others" : "");
}

std::vector<int64_t> ranks_that_end_early(const Report& report) {
  int64_t most_steps = 0;
  for (const RankSummary& rank : report.ranks) most_steps = std::max(most_steps, rank.steps.count);
  std::vector<int64_t> numbers;
  for (const RankSummary& rank : report.ranks) {
    if (rank.communication.matched > 0 && rank.steps.count + 2 < most_steps &&
        ratio(rank.steps.count, most_steps) < 0.7) {
      numbers.push_back(report.number_of(rank));
    }
  }
  return numbers;
}

Communication communication_of(const Report& report) {
  Communication sum;
  for (const RankSummary& rank : report.ranks) {
    const Communication& own = rank.communication;
    sum.collectives += own.collectives;
    sum.matched += own.matched;
    sum.hidden_ns += own.hidden_ns;
    if (own.waiting_ns != kUnknown)
      sum.waiting_ns = std::max<int64_t>(0, sum.waiting_ns) + own.waiting_ns;
  }
  return sum;
}

}  // namespace gapscope::analyzers
