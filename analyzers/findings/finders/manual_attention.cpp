// Attention written out as a product, a softmax and a product, which stores all its scores.
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr int kMostBetweenProducts = 12;
/// Backward, a fused kernel computes the scores again: five products for the forward pass's two.
constexpr double kBackwardTimesForward = 2.5;
/// Scaling, the exponential and the running sums, as FLOPs of a product for each score.
constexpr double kFlopsPerScore = 50;
/// Of the rate of plain products. A causal mask may spare it half of its blocks.
constexpr Estimate kFusedYield{0.82, 0.9, 1.1};

struct WrittenAttention {
  OperationIndices members;
  double scores = 0;
  /// An exponential alone is no softmax.
  bool is_normalized = false;
  double flops = 0;
  std::string dtype;
};

/// Goes from the softmax to the product before or after it, over what has the scores' size.
bool reach_product(const FindingContext& context, OperationIndex softmax, int direction,
                   WrittenAttention& attention) {
  const Operation& middle = context.ops[softmax];
  int passed = 0;
  for (int64_t at = int64_t{softmax} + direction;
       at >= 0 && at < std::ssize(context.ops) && passed < kMostBetweenProducts; at += direction) {
    const auto index = static_cast<OperationIndex>(at);
    const Operation& op = context.ops[index];
    if (op.step != middle.step || op.phase != Phase::forward) return false;
    if (!op.computes()) continue;
    ++passed;
    const std::vector<Product>& products = context.costs.all[index].products;
    if (products.empty()) {
      if (op.signature->largest().elements != attention.scores) continue;
      // A fused kernel scales, masks and drops out, but caps no score and changes no weight.
      const bool only_copies = op.type == OperatorClass::cast ||
                               op.traits.type == OperatorClass::view ||
                               op.use == OperatorUse::changed_copy;
      const bool normalizes =
          middle.use == OperatorUse::exponential &&
          (op.type == OperatorClass::reduction || op.type == OperatorClass::pointwise);
      attention.is_normalized |= direction > 0 && op.type == OperatorClass::reduction;
      const bool fits = direction < 0 ? op.type != OperatorClass::costly_pointwise
                                      : normalizes || op.use == OperatorUse::dropout;
      if (!fits && !only_copies) return false;
      attention.members.push_back(index);
      continue;
    }
    const std::optional<frameworks::ProductCost>& cost = products.front().cost;
    if (!cost || cost->batch * cost->rows * (direction < 0 ? cost->columns : cost->inner) !=
                     attention.scores)
      continue;
    // A weight matrix makes it a classifier or a gate.
    if (cost->batch < 2 &&
        middle.signature->input(0).size(-1) != middle.signature->input(0).size(-2))
      return false;
    attention.members.push_back(index);
    attention.flops += cost->flops;
    attention.dtype = cost->dtype;
    return true;
  }
  return false;
}

/// On a CPU, the fused kernel takes neither dropout nor a mask that is trained.
bool can_be_fused(const FindingContext& context, const WrittenAttention& attention) {
  const auto is_member = [&](OperationIndex index) {
    return std::ranges::binary_search(attention.members, index);
  };
  for (const OperationIndex index :
       std::span(attention.members).first(attention.members.size() - 1)) {
    const Operation& op = context.ops[index];
    const bool is_needed_elsewhere = std::ranges::any_of(op.consumers, [&](OperationIndex reader) {
      // A library may average the weights for a caller that drops them.
      const bool is_dropped = context.ops[reader].type == OperatorClass::reduction &&
                              context.ops[reader].consumers.empty();
      return context.ops[reader].phase == Phase::forward && !is_member(reader) && !is_dropped;
    });
    const bool adds_trained = index != attention.members.front() &&
                              std::ranges::any_of(op.inputs, [&](const Input& input) {
                                return input.producer != kNoOperation &&
                                       !is_member(input.producer) &&
                                       context.ops[input.producer].has_backward;
                              });
    const bool drops = op.use == OperatorUse::dropout && op.nested_operators > 0;
    if (is_needed_elsewhere || (!op.on_device() && (adds_trained || drops))) return false;
  }
  return true;
}

/// Shares the fused kernel's time among the operations that it replaces.
void replace_by_fused(const FindingContext& context, const OperationIndices& replaced,
                      double fused_ns, KernelSavings& savings) {
  double ns = 0;
  for (const OperationIndex index : replaced)
    ns += static_cast<double>(context.ops[index].kernel_ns);
  if (ns <= 0) return;
  Estimate share;
  for (const auto level : kEstimateLevels)
    share.*level = std::max(0.0, 1 - fused_ns / kFusedYield.*level / ns);
  for (const OperationIndex index : replaced) savings.remove(index, share);
}

void find_manual_attention(FindingContext& context) {
  const OperationIndices softmaxes = context.select([](const Operation& op) {
    return (op.use == OperatorUse::softmax || op.use == OperatorUse::exponential) &&
           op.phase == Phase::forward && op.signature->input(0).sizes.size() >= 2;
  });
  if (softmaxes.empty()) return;
  std::vector<bool> is_member(context.ops.size());
  OperationIndices forward;
  std::map<std::string, double> rates;
  double forward_ns = 0;
  double trained_ns = 0;
  WrittenAttention largest;
  for (const OperationIndex softmax : softmaxes) {
    WrittenAttention attention{{softmax},
                               context.ops[softmax].signature->input(0).elements,
                               context.ops[softmax].use == OperatorUse::softmax};
    if (!reach_product(context, softmax, -1, attention) ||
        !reach_product(context, softmax, 1, attention) || !attention.is_normalized)
      continue;
    std::ranges::sort(attention.members);
    const auto [rate, is_new] = rates.try_emplace(attention.dtype);
    if (is_new) rate->second = reachable_flops_per_ns(context, attention.dtype);
    if (rate->second <= 0 || !can_be_fused(context, attention)) continue;
    forward_ns += (attention.flops + kFlopsPerScore * attention.scores) / rate->second;
    if (context.ops[softmax].has_backward)
      trained_ns += (kBackwardTimesForward * attention.flops + kFlopsPerScore * attention.scores) /
                    rate->second;
    for (const OperationIndex index : attention.members) is_member[index] = true;
    forward.insert(forward.end(), attention.members.begin(), attention.members.end());
    if (attention.scores > largest.scores) largest = attention;
  }
  if (forward.empty()) return;
  KernelSavings savings(context);
  replace_by_fused(context, forward, forward_ns, savings);
  replace_by_fused(context, context.select([&](const Operation& op) {
    return op.forward != kNoOperation && is_member[op.forward];
  }),
                   trained_ns, savings);
  const LineKeys lines = context.line_keys_of(forward);
  context.propose(
      {.kind = FindingKind::manual_attention,
       .category = Category::compute,
       .line_keys = lines,
       .summary = fmt::format("Attention is written out, and takes {}",
                              context.sampled_time_per_step(savings.kernels_ns())),
       .evidence = {fmt::format(
           "{} operators write or read all {} of its scores, which a fused kernel never stores.",
           largest.members.size(),
           byte_size(std::llround(largest.scores * bytes_of_element(largest.dtype))))},
       .advice = context.advice_at(FindingKind::manual_attention, lines),
       .fix = savings.fix(),
       .explains = savings.operations()});
}

}  // namespace

template <>
Finder finder<FindingKind::manual_attention>() {
  return {.find = find_manual_attention,
          .turn = 84,
          .advice = "Use a fused attention kernel, if the weights are not needed."};
}

}  // namespace gapscope::analyzers
