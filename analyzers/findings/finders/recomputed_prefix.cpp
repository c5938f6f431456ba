// Generation that runs the model on the whole text so far, for each new position.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastPrefix = 8;
constexpr int kLeastGrowths = 2;
/// Where nothing is seen to be appended, as with a list in Python.
constexpr int kLeastGrowthsAlone = 6;
/// A product of one row for each text reads all its weights, at this share of the bandwidth.
constexpr Estimate kYieldOfOneRow{0.45, 0.75, 1};
/// Calling its kernel, and appending to the cache.
constexpr double kLeastKernelNs = 3 * kMicrosecondNs;

/// By how many rows the products grow from one call of the model to the next: its texts.
std::optional<double> texts_that_grow(const FindingContext& context) {
  struct Growth {
    double rows = 0;
    std::map<double, int> by;
    int changes = 0;
    /// How many calls had the last length, and each of the earlier ones but the first.
    int calls = 0;
    std::set<int> calls_at_a_length;
  };
  std::map<std::tuple<FrameId, double, double>, Growth> weights;
  for (OperationIndex index = 0; index < context.ops.size(); ++index) {
    const Operation& op = context.ops[index];
    for (const Product& product : context.costs.all[index].products) {
      if (!product.cost || product.cost->batch != 1 || op.has_backward ||
          op.phase != Phase::forward)
        continue;
      Growth& growth = weights[{op.call_site.site, product.cost->inner, product.cost->columns}];
      const double more = product.cost->rows - std::exchange(growth.rows, product.cost->rows);
      ++growth.calls;
      if (more == 0 || more == growth.rows) continue;
      if (growth.changes++ > 0) growth.calls_at_a_length.insert(growth.calls);
      growth.calls = 0;
      if (more > 0 && std::fmod(growth.rows, more) == 0) ++growth.by[more];
    }
  }
  const bool appends = std::ranges::any_of(context.ops, [](const Operation& op) {
    const TensorShape& pieces = op.signature->input(0);
    return op.use == OperatorUse::concatenation && pieces.volume() > 0.75 * pieces.elements;
  });
  for (const auto& [weight, growth] : weights) {
    // Texts that are only sorted by length have some lengths more often than others.
    if (growth.calls_at_a_length.size() > (appends ? 2U : 1U)) continue;
    for (const auto& [texts, count] : growth.by) {
      if (count >= (appends ? kLeastGrowths : kLeastGrowthsAlone) &&
          4 * count >= 3 * growth.changes)
        return texts;
    }
  }
  return {};
}

/// A recurrent layer that runs its operators once for each position.
bool steps_through(const OperationCost& cost, double texts) {
  return std::ranges::count_if(cost.products, [&](const Product& product) {
           return product.cost && product.cost->rows == texts;
         }) > 1;
}

void find_recomputed_prefix(FindingContext& context) {
  const Roofline& roofline = context.costs.roofline;
  if (context.operations.stores_gradients || roofline.bytes_per_ns(1) <= 0) return;
  std::optional<double> texts = texts_that_grow(context);
  double longest = 0;
  for (const Sequence& sequence : context.rank.steps.sequences) {
    if (sequence.recomputed_texts == 0) continue;
    texts = static_cast<double>(sequence.recomputed_texts);
    longest = std::max(longest, static_cast<double>(sequence.tokens.size() + 1));
  }
  if (!texts) return;
  double weight_bytes = 0;
  for (const OperationCost& cost : context.costs.all) {
    for (const Product& product : cost.products)
      weight_bytes += product.cost ? product.cost->inner * product.cost->columns *
                                         bytes_of_element(product.cost->dtype)
                                   : 0;
  }
  const double bandwidth = roofline.bytes_per_ns(weight_bytes / context.operations.steps);
  std::map<OperationIndex, Estimate> kept_ns;
  double length = 1;
  double sampled_ns = 0;
  for (const OperationIndex index : context.select(
           [](const Operation& op) { return op.phase == Phase::forward && op.kernel_ns > 0; })) {
    const auto ns = static_cast<double>(context.ops[index].kernel_ns);
    double reading_ns = 0;
    for (const Product& product : context.costs.all[index].products) {
      if (!product.cost || product.cost->batch != 1) continue;
      // A head may be given the last position alone.
      if (product.cost->rows > *texts) length = product.cost->rows / *texts;
      reading_ns += product.cost->inner * product.cost->columns *
                    bytes_of_element(product.cost->dtype) / bandwidth;
      if (product.cost->rows <= *texts) reading_ns = ns;
    }
    if (steps_through(context.costs.all[index], *texts)) reading_ns = 0;
    longest = std::max(longest, length);
    sampled_ns += ns;
    for (const auto level : kEstimateLevels)
      kept_ns[index].*level =
          std::min(ns, std::max({reading_ns / kYieldOfOneRow.*level,
                                 Estimate{3, 1.5, 1}.*level * ns / length, kLeastKernelNs}));
  }
  if (longest < kLeastPrefix) return;
  // What is left is the same at any length, and the sampled steps may be longer than most.
  LineKeys lines;
  for (const auto& [index, ns] : kept_ns) lines.insert(context.ops[index].line_key);
  const Ledger there = context.host_ledger(lines);
  const double mean_ns =
      static_cast<double>(there[Category::compute] + there[Category::fusion_gap]) /
      context.what_if.steps();
  const double longer =
      roofline.is_of_gpu || mean_ns <= 0 ? 1 : sampled_ns / context.operations.steps / mean_ns;
  KernelSavings savings(context);
  for (const auto& [index, ns] : kept_ns) {
    Estimate saved_ns = Estimate::exactly(static_cast<double>(context.ops[index].kernel_ns));
    const Estimate share =
        share_of(saved_ns += ns * -longer, static_cast<double>(context.ops[index].kernel_ns));
    steps_through(context.costs.all[index], *texts) ? savings.remove(index, share)
                                                    : savings.shrink(index, share);
  }
  context.propose(
      {.kind = FindingKind::recomputed_prefix,
       .category = Category::compute,
       .line_keys = savings.forward_lines(),
       .summary = "Each new position computes all the earlier ones again",
       .evidence = {fmt::format(
           "The model's input grows by one position with each call, and was seen to reach {}.",
           rounded(longest))},
       .advice = context.advice_at(FindingKind::recomputed_prefix, lines),
       .fix = savings.fix(),
       .fix_at =
           line_key_of(context.trace, CallSite{context.rank.steps.sequences.empty()
                                                   ? FrameId{}
                                                   : context.rank.steps.sequences.back().site})});
}

}  // namespace

template <>
Finder finder<FindingKind::recomputed_prefix>() {
  return {.find = find_recomputed_prefix,
          .turn = 72,
          .advice =
              "Keep the keys and values of earlier positions in a cache, if those do not depend on "
              "later ones."};
}

}  // namespace gapscope::analyzers
