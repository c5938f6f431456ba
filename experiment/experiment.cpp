#include "experiment/experiment.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "experiment/statistics.h"
#include "process/interrupts.h"
#include "trace/spool/host.h"

namespace gapscope::experiment {
namespace {

bool are_narrow(const std::vector<std::vector<int64_t>>& times_ns, const Goal& goal) {
  for (size_t head = 1; head < times_ns.size(); ++head) {
    for (size_t base = 0; base < head; ++base) {
      const Estimate slowdown = paired_slowdown(times_ns[base], times_ns[head], goal.confidence);
      if (slowdown.high - slowdown.low > 2 * goal.margin) return false;
    }
  }
  return true;
}

}  // namespace

bool run_rounds(size_t variants, const std::function<bool(int rounds)>& is_enough,
                const std::function<bool(const Round&)>& run_round) {
  std::mt19937 random(std::random_device{}());
  Round round{.order = std::vector<size_t>(variants)};
  std::iota(round.order.begin(), round.order.end(), 0);
  while (!is_enough(round.number)) {
    ++round.number;
    std::ranges::shuffle(round.order, random);
    if (!run_round(round)) return false;
  }
  return true;
}

PairedTimes time_variants(size_t variants, const Goal& goal, const RoundTimer& time_round) {
  PairedTimes result{std::vector<std::vector<int64_t>>(variants)};
  const auto is_enough = [&](int rounds) {
    return rounds >= goal.least_rounds && are_narrow(result.times_ns, goal);
  };
  int64_t last_round_ns = 0;
  const auto run_round = [&](const Round& round) {
    const int64_t start_ns = spool::now_ns();
    if (start_ns + last_round_ns > goal.deadline_ns) return false;
    const std::optional<std::vector<int64_t>> times_ns = time_round(round);
    if (!times_ns) return false;
    for (size_t variant = 0; variant < variants; ++variant)
      result.times_ns[variant].push_back(times_ns->at(variant));
    last_round_ns = spool::now_ns() - start_ns;
    return true;
  };
  try {
    result.ending =
        run_rounds(variants, is_enough, run_round) ? Ending::narrow_enough : Ending::time_limit;
  } catch (const process::Interrupted&) {
    result.ending = Ending::interrupted;
  }
  return result;
}

}  // namespace gapscope::experiment
