#include "analyzers/operations/rounds.h"

namespace gapscope::analyzers {
namespace {

/// A compiler unrolls a loop, so one call is given no more operators than this.
constexpr double kMostOperatorsInACall = 256;
constexpr double kLeastRounds = 4;

/// Each look at a value ends a call of compiled code.
size_t count_reads(const Rank& rank, std::span<const Operation> all) {
  size_t reads = 0;
  for (size_t index = 0; index < all.size(); ++index) {
    reads += all[index].type == OperatorClass::read ? 1U : 0U;
    if (index == 0 || all[index].step > all[index - 1].step + 1) continue;
    const Interval between{all[index - 1].at.start_ns, all[index].at.start_ns};
    for (const EventIndex event : rank.timeline.starting_in(rank.steps.thread, between))
      reads += rank.timeline.label(event).role == Role::synchronize ? 1U : 0U;
  }
  return reads;
}

/// The most steps that one chain of results runs through.
double longest_recurrence(std::span<const Operation> all) {
  std::vector<uint32_t> first_step;
  uint32_t longest = 0;
  for (const Operation& op : all) {
    uint32_t first = op.step;
    for (const Input& input : op.inputs) {
      if (input.producer != kNoOperation) first = std::min(first, first_step[input.producer]);
    }
    first_step.push_back(first);
    longest = std::max(longest, op.step - first + 1);
  }
  return longest;
}

}  // namespace

double rounds_in_one_call(const Rank& rank, const Operations& operations) {
  const std::vector<Operation>& all = operations.all;
  const bool trains = std::ranges::count(all, Phase::backward, &Operation::phase) > 0;
  if (rank.steps.source != StepSource::period || all.empty() || trains) return 1;
  if (!operations.has_edges && !std::ranges::all_of(all, &Operation::is_dispatch)) return 1;
  double rounds = std::min(1 / operations.per_step(std::max<size_t>(1, count_reads(rank, all))),
                           kMostOperatorsInACall / operations.per_step(all.size()));
  if (operations.has_edges) rounds = std::min(rounds, longest_recurrence(all));
  return rounds >= kLeastRounds ? rounds : 1;
}

}  // namespace gapscope::analyzers
