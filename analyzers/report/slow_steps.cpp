#include "analyzers/report/slow_steps.h"

#include "analyzers/device/rank.h"
#include "analyzers/ledger/ledger.h"
#include "analyzers/report/breakdown.h"
#include "analyzers/timeline/nearby_samples.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kLeastFactor = 4;
/// Less holds too few samples to be explained.
constexpr int64_t kLeastExcessNs = 30 * kMillisecondNs;
/// Clocks are read about this often.
constexpr int64_t kCellNs = 16 * kMillisecondNs;
/// A damaged trace may claim to span years.
constexpr int64_t kMostCells = 1'000'000;

/// Between windows only a random count of operators goes on. These are the intervals in which it
/// stood still for longer than chance would have it.
std::vector<Interval> standstills_of(const Rank& rank) {
  std::vector<Interval> still;
  int64_t cells = 0;
  const int64_t cell_ns = std::max(kCellNs, rank.steady.duration_ns() / kMostCells);
  for (int64_t at_ns = rank.steady.start_ns; at_ns + cell_ns <= rank.steady.end_ns;
       at_ns += cell_ns) {
    const Interval cell{at_ns, at_ns + cell_ns};
    const std::optional<ThreadClock> clocks = rank.timeline.clocks_over(rank.steps.thread, cell);
    if (!clocks) return {};
    if (clocks->operators == 0) still.push_back(cell);
    ++cells;
  }
  const double chance = std::clamp(ratio(std::ssize(still), cells), 0.01, 0.9);
  const double least_cells = std::log(1e-3 / static_cast<double>(cells + 1)) / std::log(chance);
  still = union_of(std::move(still));
  std::erase_if(still, [&](Interval standstill) {
    return standstill.duration_ns() < scaled(cell_ns, least_cells) ||
           2 * covered_ns(rank.steps.known, standstill) > standstill.duration_ns();
  });
  return still;
}

/// Time that was spent neither running nor blocked was the scheduler's or the hypervisor's.
int64_t own_time_ns(const Rank& rank, Interval step) {
  const std::optional<ThreadClock> clocks = rank.timeline.clocks_over(rank.steps.thread, step);
  if (!clocks) return step.duration_ns();
  const auto samples = rank.timeline.samples(rank.steps.thread);
  const int64_t blocked =
      std::ranges::count_if(samples_in(samples, step.start_ns, step.end_ns - 1), &Sample::blocked);
  return std::min(step.duration_ns() - clocks->run_queue_ns,
                  clocks->cpu_ns + blocked * kLongestLookNs);
}

int64_t profilers_ns(const Rank& rank, Interval step) {
  int64_t sum_ns = 0;
  for (const EventIndex event : rank.timeline.starting_in(rank.steps.thread, step))
    sum_ns +=
        rank.timeline.label(event).role == Role::profiler ? rank.timeline[event].duration_ns : 0;
  return sum_ns;
}

SlowStep explained(const Rank& rank, Interval step, std::span<const Interval> apart,
                   const Breakdown& steady, const OperationSavings& fusion_gaps) {
  const Trace& trace = rank.timeline.trace();
  SlowStep slow{trace.processes[rank.steps.process].pid, step.start_ns,
                step.start_ns - rank.timeline.lifetime(rank.steps.process).start_ns,
                step.duration_ns() - covered_ns(apart, step)};
  for (const auto& [place, ledger] :
       break_down(trace, charge_path(rank, step, fusion_gaps, apart)).lines) {
    const auto overall = steady.lines.find(place);
    for (const Category category : ledger.ranked()) {
      const int64_t mean_ns =
          overall == steady.lines.end() ? 0 : overall->second[category] / rank.steps.count;
      if (ledger[category] - mean_ns <= slow.excess_ns) continue;
      slow.excess_ns = ledger[category] - mean_ns;
      slow.category = category;
      slow.place = place;
    }
  }
  return slow;
}

}  // namespace

SlowSteps slow_steps_of(const Rank& rank, const StepTimes& times, const Breakdown& steady,
                        const OperationSavings& fusion_gaps) {
  // A service's slow requests are told with its latencies.
  if (rank.steps.is_service()) return {};
  const int64_t usual_ns = median(times.own_ns);
  const int64_t least_ns = std::max(kLeastFactor * usual_ns, usual_ns + kLeastExcessNs);
  const auto length_ns = [&](Interval step) {
    return step.duration_ns() - covered_ns(times.apart, step);
  };
  std::vector<Interval> steps;
  for (size_t step = 0; step < times.own_ns.size(); ++step) {
    if (times.own_ns[step] >= least_ns)
      steps.push_back(rank.with_device_work(rank.steps.known[step]));
  }
  // A stall may also be a device's queue running dry, which is no slow step.
  if (rank.steps.count_is_estimate()) {
    for (const Interval standstill : standstills_of(rank)) {
      if (rank.graph.pending_at(standstill.start_ns) == 0) steps.push_back(standstill);
    }
  }
  std::erase_if(steps, [&](Interval step) {
    int64_t own_ns = 0;
    for (const Interval part : gaps_between(times.apart, step)) own_ns += own_time_ns(rank, part);
    return length_ns(step) - profilers_ns(rank, step) < least_ns ||
           own_ns < std::max(least_ns / 2, length_ns(step) / 4);
  });
  // If they are not rare, the ledger tells of them.
  if (10 * std::ssize(steps) > rank.steps.count) return {};
  std::ranges::stable_sort(steps, std::greater(), length_ns);
  SlowSteps slow{std::ssize(steps)};
  for (const Interval step : steps) {
    slow.duration_ns += length_ns(step);
    if (slow.longest.size() == SlowSteps::kMostExplained) continue;
    slow.longest.emplace_back(explained(rank, step, times.apart, steady, fusion_gaps)).usual_ns =
        usual_ns;
  }
  return slow;
}

}  // namespace gapscope::analyzers
