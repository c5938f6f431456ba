// Chains of eager operators whose intermediates a compiler would keep out of memory.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/conditions.h"
#include "analyzers/findings/shared/finder.h"
#include "base/disjoint_sets.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kMostChainGroups = 5;

/// One compiled function would hold chains that have nothing but views between them.
void join_neighbours(const FindingContext& context, DisjointSets& sets) {
  std::map<OperationIndex, uint32_t> chain_of;
  for (uint32_t number = 0; number < context.chains.size(); ++number) {
    for (const OperationIndex member : context.chains[number].members) chain_of[member] = number;
  }
  const auto function_of = [&](const Operation& op) {
    const Frame& frame = context.trace.frames[op.call_site.site];
    return std::tuple(op.step, op.phase, frame.file, frame.function);
  };
  auto last = chain_of.end();
  for (OperationIndex index = 0; index < context.ops.size(); ++index) {
    const Operation& op = context.ops[index];
    if (!op.computes()) continue;
    const auto own = chain_of.find(index);
    if (own != chain_of.end() && last != chain_of.end() && op.phase == Phase::forward &&
        function_of(op) == function_of(context.ops[last->first])) {
      sets.join(last->second, own->second);
    }
    last = own;
  }
}

/// Chains that share a line are one finding, with the chains of their backward pass.
std::vector<std::vector<uint32_t>> grouped_chains(const FindingContext& context) {
  DisjointSets sets(context.chains.size());
  std::map<LineKey, uint32_t> at_line;
  std::map<int64_t, uint32_t> by_correlation;
  for (uint32_t number = 0; number < context.chains.size(); ++number) {
    const Chain& chain = context.chains[number];
    bool has_forward = false;
    for (const OperationIndex member : chain.members) {
      const Operation& op = context.ops[member];
      if (op.correlation == 0) continue;
      if (op.phase != Phase::backward) by_correlation[op.correlation] = number;
      const auto forward = by_correlation.find(op.correlation);
      if (forward == by_correlation.end() || forward->second == number) continue;
      sets.join(forward->second, number);
      has_forward = true;
    }
    for (const OperationIndex member : has_forward ? OperationIndices() : chain.members) {
      const LineKey& line_key = context.ops[member].line_key;
      sets.join(
          at_line.try_emplace(is_set(line_key.file) ? line_key : LineKey{}, number).first->second,
          number);
    }
  }
  join_neighbours(context, sets);
  return sets.groups();
}

struct ChainGroup {
  OperationIndices members;
  size_t chains = 0;
  size_t intermediates = 0;
  double saved_ns = 0;
  double eager_bytes = 0;
  double fused_bytes = 0;
};

ChainGroup sum_up(const FindingContext& context, std::span<const uint32_t> numbers) {
  ChainGroup group;
  for (const uint32_t number : numbers) {
    const Chain& chain = context.chains[number];
    if (context.explained[chain.members.front()]) continue;
    group.members.insert(group.members.end(), chain.members.begin(), chain.members.end());
    ++group.chains;
    group.intermediates += chain.intermediates;
    for (const Estimate& saved_ns : chain.saved_ns) group.saved_ns += saved_ns.expected;
    group.eager_bytes += chain.eager_bytes;
    group.fused_bytes += chain.fused_bytes;
  }
  std::ranges::sort(group.members);
  return group;
}

std::string traffic_evidence(const FindingContext& context, const ChainGroup& group) {
  if (group.eager_bytes == 0) {
    return "The trace has no tensor identities, so the chains are inferred from order and shapes.";
  }
  double kernels_ns = 1;
  for (const OperationIndex member : group.members)
    kernels_ns += static_cast<double>(context.ops[member].kernel_ns);
  const double steps = context.operations.steps;
  return fmt::format(
      "They move {} a step at {}/s; fused, {} intermediates stay out of memory and {} remain.",
      byte_size(std::llround(group.eager_bytes / steps)),
      byte_size(std::llround(1e9 * group.eager_bytes / kernels_ns)),
      context.count_per_step(group.intermediates),
      byte_size(std::llround(group.fused_bytes / steps)));
}

void find_fusable_chains(FindingContext& context) {
  std::vector<ChainGroup> groups;
  for (const std::vector<uint32_t>& numbers : grouped_chains(context)) {
    ChainGroup group = sum_up(context, numbers);
    const double in_range = context.what_if.steps() / context.operations.steps;
    if (context.could_matter(std::llround(group.saved_ns * in_range)))
      groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, std::greater(), &ChainGroup::saved_ns);
  for (const ChainGroup& group :
       std::span(groups).first(std::min(groups.size(), kMostChainGroups))) {
    OperationIndices forward = group.members;
    std::erase_if(forward,
                  [&](OperationIndex i) { return context.ops[i].phase == Phase::backward; });
    context.propose(
        {.kind = FindingKind::fusable_chain,
         .category = Category::fusion_gap,
         .line_keys = context.line_keys_of(forward.empty() ? group.members : forward),
         .summary = fmt::format("{} elementwise and reducing operators a step could run as {}",
                                context.count_per_step(group.members.size()),
                                context.count_per_step(group.chains)),
         .evidence = {traffic_evidence(context, group),
                      fmt::format("Most are {}.", context.commonest(group.members))},
         .conditions = conditions_of_compiling(context, group.members),
         .fix = compiling(context, group.members),
         .explains = group.members});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::fusable_chain>() {
  return {.find = find_fusable_chains, .turn = 190, .advice = "Fuse these kernels into one."};
}

}  // namespace gapscope::analyzers
