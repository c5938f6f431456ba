// Products in float32 on the plain units of a GPU that has tensor cores.
#include <fmt/format.h>

#include <algorithm>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "analyzers/timeline/settings.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

/// A shorter kernel is too small for the faster units to matter.
constexpr int64_t kLeastPlainProductNs = 15 * kMicrosecondNs;
/// Tensor cores are harder to keep fed: they reach this much of the share of their peak that the
/// plain units reach of theirs.
constexpr Estimate kTensorCoreYield{0.35, 0.6, 0.9};
constexpr Estimate kShareOfBandwidth{0.5, 0.7, 0.9};

void find_idle_tensor_cores(FindingContext& context) {
  const Roofline& roofline = context.costs.roofline;
  if (!roofline.gpu || roofline.gpu->float32 <= 0) return;
  const bool has_tf32 = roofline.gpu->tf32 >= 1.9 * roofline.gpu->float32;
  const double faster =
      (has_tf32 ? roofline.gpu->tf32 : roofline.gpu->half) / roofline.gpu->float32;
  if (faster < 1.5) return;
  const Timeline& timeline = context.rank.timeline;
  const auto is_set_to = [&](std::string_view name, std::string_view value) {
    const EventIndex setting = setting_named(timeline, context.rank.steps.process, name);
    return has_tf32 && setting != kNoEvent &&
           text_attribute(context.trace, timeline[setting], "value") == value;
  };
  // Then the library has chosen the plain units itself.
  const bool convolutions_may = is_set_to("cudnn_tf32", "on");
  const bool products_may =
      is_set_to("matmul_precision", "high") || is_set_to("matmul_precision", "medium");
  KernelSavings savings(context);
  double plain_ns = 0;
  for (const OperationIndex index :
       context.select([](const Operation& op) { return op.on_device(); })) {
    if (context.ops[index].use == OperatorUse::convolution ? convolutions_may : products_may)
      continue;
    Estimate saved_ns;
    for (const Product& product : context.costs.all[index].products) {
      if (product.arithmetic != frameworks::Arithmetic::plain_float32 ||
          product.ns < kLeastPlainProductNs ||
          frameworks::multiplies_by_vector(context.trace.name(product.kernel)))
        continue;
      const auto ns = static_cast<double>(product.ns);
      const double moving_ns =
          product.cost ? roofline.moving_ns(product.cost->bytes) / (has_tf32 ? 1 : 2) : 0;
      plain_ns += ns;
      for (const auto level : kEstimateLevels) {
        const double kept_ns =
            std::max(ns / (faster * kTensorCoreYield.*level), moving_ns / kShareOfBandwidth.*level);
        // Without shapes, it may be bound by memory.
        saved_ns.*level +=
            std::max(0.0, ns - kept_ns) * (product.cost ? 1 : Estimate{0.5, 0.9, 1}.*level);
      }
    }
    savings.save(index, saved_ns);
  }
  if (plain_ns == 0) return;
  const Situation situation = has_tf32 ? Situation::usual : Situation::needs_half;
  context.propose(
      {.kind = FindingKind::idle_tensor_cores,
       .category = Category::compute,
       .line_keys = savings.forward_lines(),
       .related_line_keys = context.line_keys_of(savings.operations()),
       .summary = fmt::format("Products in float32 leave the tensor cores idle for {}",
                              context.sampled_time_per_step(plain_ns)),
       .evidence = {fmt::format(
           "This GPU's peak is {} without them, and {} in {}.", flop_rate(roofline.gpu->float32),
           flop_rate(faster * roofline.gpu->float32), has_tf32 ? "TF32" : "16 bits")},
       .advice = context.advice(FindingKind::idle_tensor_cores, situation),
       .remedy = context.remedy(FindingKind::idle_tensor_cores, situation),
       .fix = savings.fix()});
}

}  // namespace

template <>
Finder finder<FindingKind::idle_tensor_cores>() {
  return {.find = find_idle_tensor_cores,
          .turn = 95,
          .advice = "Compute products in TF32 or in 16 bits, if that is precise enough."};
}

}  // namespace gapscope::analyzers
