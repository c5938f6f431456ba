// Matrix products with too few rows to repay reading their weights, or of sizes that a GPU's fast
// kernels do not take.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "analyzers/operations/links.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr double kMostRows = 8;
constexpr double kBatchedRows = 32;
constexpr size_t kLeastCallsOnOneWeight = 4;
/// Of the rate of large products, at that many rows.
constexpr Estimate kBatchedYield{0.5, 0.8, 1};
constexpr Estimate kGainOfAligning{0.25, 0.5, 0.7};

/// Training would learn otherwise, a token or a request cannot wait, and what goes out to Python
/// and comes back in, as through an environment, leaves no edge.
bool may_be_batched(const FindingContext& context) {
  const auto has = [&](OperatorClass type) {
    return std::ranges::count(context.ops, type, &Operation::type) > 0;
  };
  const bool trains_each_step =
      context.operations.stores_gradients &&
      std::ranges::none_of(context.ops, [](const Operation& op) {
        return op.use == OperatorUse::matrix_product && op.repeats >= int{kLeastCallsOnOneWeight};
      });
  return context.operations.has_edges && !trains_each_step &&
         context.rank.steps.sequences.empty() && !context.rank.steps.is_service() &&
         !(has(OperatorClass::read) && has(OperatorClass::intake));
}

void find_unbatched_products(FindingContext& context) {
  if (!may_be_batched(context)) return;
  std::map<int32_t, OperationIndices> by_weight;
  for (const OperationIndex index : context.select([](const Operation& op) {
         return op.use == OperatorUse::matrix_product && op.phase == Phase::forward;
       })) {
    const std::vector<Product>& products = context.costs.all[index].products;
    const std::vector<Input>& inputs = context.ops[index].inputs;
    if (products.size() == 1 && products[0].cost && products[0].cost->batch == 1 &&
        products[0].cost->rows <= kMostRows && !inputs.empty())
      by_weight[std::ranges::max(inputs, {}, &Input::bytes).tensor].push_back(index);
  }
  KernelSavings savings(context);
  std::map<std::string, double> rates;
  std::vector<double> kept(context.ops.size(), 1);
  double flops = 0;
  double rows = 0;
  for (const auto& [weight, calls] : by_weight) {
    if (calls.size() < kLeastCallsOnOneWeight || builds_on(context.ops, calls[1], calls[0]) ||
        builds_on(context.ops, calls[2], calls[1]))
      continue;
    for (const OperationIndex index : calls) {
      const frameworks::ProductCost& cost = *context.costs.all[index].products.front().cost;
      const auto [rate, is_new] = rates.try_emplace(cost.dtype);
      if (is_new) rate->second = reachable_flops_per_ns(context, cost.dtype);
      if (rate->second <= 0) continue;
      const double ns = static_cast<double>(context.ops[index].kernel_ns);
      const double together =
          std::min(kBatchedRows / cost.rows,
                   context.operations.stores_gradients ? context.ops[index].repeats : kBatchedRows);
      Estimate share;
      for (const auto level : kEstimateLevels)
        share.*level =
            1 - std::clamp(cost.flops / (rate->second * kBatchedYield.*level) / std::max(ns, 1.0),
                           1 / together, 1.0);
      savings.remove(index, share);
      kept[index] = 1 - share.expected;
      flops += cost.flops;
      rows = cost.rows;
    }
  }
  const double forward_ns = savings.kernels_ns();
  if (forward_ns <= 0) return;
  for (const OperationIndex index : context.select(
           [&](const Operation& op) { return op.forward != kNoOperation && kept[op.forward] < 1; }))
    savings.remove(index, Estimate{0.8, 1, 1} * (1 - kept[context.ops[index].forward]));
  context.propose({.kind = FindingKind::small_products,
                   .category = Category::compute,
                   .line_keys = savings.forward_lines(),
                   .summary = fmt::format("Products read their whole weights for {} at a time",
                                          counted(std::llround(rows), "row")),
                   .evidence = {fmt::format("They run at {}, where large ones reach {}. No call is "
                                            "seen to need the result of the one before.",
                                            flop_rate(1e9 * flops / forward_ns),
                                            flop_rate(1e9 * rates.begin()->second))},
                   .fix = savings.fix(),
                   .explains = savings.operations()});
}

/// A batch of products whose one operand is the same matrix, expanded, is one product.
void find_expanded_weights(FindingContext& context) {
  const auto is_expanded = [&](const Operation& op) {
    const std::vector<Product>& products =
        context.costs.all[static_cast<size_t>(&op - context.ops.data())].products;
    if (op.phase != Phase::forward || products.size() != 1 || !products[0].cost ||
        op.inputs.size() != 2)
      return false;
    const frameworks::ProductCost& cost = *products[0].cost;
    return cost.batch >= kMostRows && cost.rows <= kMostRows &&
           op.signature->input(1).sizes.size() == 3 &&
           op.inputs[1].bytes * cost.batch == op.signature->input(1).bytes();
  };
  const OperationIndices batched = context.select(is_expanded);
  if (batched.empty()) return;
  const double rate =
      reachable_flops_per_ns(context, context.ops[batched.front()].signature->input(1).dtype);
  if (rate <= 0) return;
  std::set<double> expanded;
  for (const OperationIndex index : batched)
    expanded.insert(context.ops[index].signature->input(1).elements);
  KernelSavings savings(context);
  for (const OperationIndex index : context.select([&](const Operation& op) {
         return op.computes() && expanded.contains(op.signature->largest().elements);
       })) {
    const Operation& op = context.ops[index];
    if (op.phase != Phase::backward && !std::ranges::binary_search(batched, index)) continue;
    const double kept = context.costs.all[index].product_flops() / rate /
                        std::max(1.0, static_cast<double>(op.kernel_ns));
    savings.shrink(index, share_of({0.95 - 2 * kept, 1 - 1.3 * kept, 1 - kept}, 1));
  }
  context.propose(
      {.kind = FindingKind::small_products,
       .category = Category::compute,
       .line_keys = context.line_keys_of(batched),
       .summary =
           "Each row of a batch is multiplied by itself, with an expanded copy of one matrix",
       .evidence = {fmt::format(
           "That takes {}, with a gradient of the matrix for each row if it is trained.",
           context.sampled_time_per_step(savings.kernels_ns()))},
       .advice =
           "Multiply the whole batch by the matrix itself, as in x @ weight, without expanding it.",
       .fix = savings.fix(),
       .explains = savings.operations()});
}

void find_unaligned_products(FindingContext& context) {
  KernelSavings savings(context);
  const Product* longest = nullptr;
  double ns = 0;
  std::map<LabelId, bool> is_unaligned;
  for (const OperationIndex index :
       context.select([](const Operation& op) { return op.on_device(); })) {
    double excess_ns = 0;
    for (const Product& product : context.costs.all[index].products) {
      const auto [entry, is_new] = is_unaligned.try_emplace(product.kernel);
      if (is_new)
        entry->second = frameworks::is_for_unaligned_sizes(context.trace.name(product.kernel));
      const auto own_ns = static_cast<double>(product.ns);
      // The plain units do not care.
      if (!entry->second || product.arithmetic == frameworks::Arithmetic::plain_float32 ||
          2 * context.costs.least_ns(product) > own_ns)
        continue;
      excess_ns += own_ns;
      if (longest == nullptr || product.ns > longest->ns) longest = &product;
    }
    savings.save(index, kGainOfAligning * excess_ns);
    ns += excess_ns;
  }
  if (longest == nullptr) return;
  context.propose(
      {.kind = FindingKind::small_products,
       .category = Category::compute,
       .line_keys = savings.forward_lines(),
       .related_line_keys = context.line_keys_of(savings.operations()),
       .summary = fmt::format("Products of odd sizes take {}", context.sampled_time_per_step(ns)),
       .evidence = {fmt::format("The library runs its kernels for unaligned data on them{}.",
                                longest->cost ? ", as on " + longest->cost->shapes : "")},
       .advice = "Round each size, as of a vocabulary or a hidden layer, up to a multiple of 8, or "
                 "better of 64, and mask or cut off what is added.",
       .fix = savings.fix()});
}

void find_small_products(FindingContext& context) {
  find_unbatched_products(context);
  find_expanded_weights(context);
  find_unaligned_products(context);
}

}  // namespace

template <>
Finder finder<FindingKind::small_products>() {
  return {.find = find_small_products,
          .turn = 88,
          .advice =
              "Compute many inputs in one call, if none depends on an earlier result or has to be "
              "answered at once."};
}

}  // namespace gapscope::analyzers
