// A region of eager operators on the host that cost more to call than to run.

#include <fmt/format.h>

#include "analyzers/findings/compiling.h"
#include "analyzers/findings/conditions.h"
#include "analyzers/findings/finders.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastOperators = 3;
/// With less overhead than this, what a compiler gains is the fusable chain's finding.
constexpr double kLeastOverheadShare = 0.35;
constexpr std::string_view kGradientAdvice =
    "Wrap this code in torch.compile, and take its gradients with torch.func.grad, since "
    "torch.autograd.grad would break the graph. That needs a function with no side effects.";

}  // namespace

void find_tiny_operators(FindingContext& context) {
  // Beside a device, the cure for operators that launch too little is another: see launch_bound.
  const bool has_device = context.what_if.replay() != nullptr;
  const Selection tiny = context.select([&](const Operation& op) {
    return is_tiny(context, op) && !op.is_compiled && !op.on_device() &&
           op.phase != Phase::loading &&
           (!has_device || (op.computes() && !context.rank.timeline.uses_device(op.event)));
  });
  for (const Selection& region : regions_of(context, tiny)) {
    const Ledger time = context.host_ledger(context.line_keys_of(region));
    const int64_t overhead_ns = time[Category::framework_overhead];
    const int64_t kernels_ns = time[Category::compute] + time[Category::fusion_gap];
    if (context.operations.per_call(region.size()) < kLeastOperators ||
        ratio(overhead_ns, overhead_ns + kernels_ns) < kLeastOverheadShare) {
      continue;
    }
    // The backward pass is cured where its forward pass is written.
    Selection forward = region;
    std::erase_if(forward,
                  [&](OperationIndex i) { return context.ops[i].phase != Phase::forward; });
    context.propose({.kind = FindingKind::tiny_operators,
                     .category = Category::framework_overhead,
                     .line_keys = context.line_keys_of(forward.empty() ? region : forward),
                     .summary = fmt::format("{} tiny operators a step, each called from Python",
                                            context.count_a_step(region.size())),
                     .evidence = {overhead_evidence(context, region),
                                  fmt::format("Most are {}.", context.commonest(region))},
                     .advice = std::string(context.advised == Framework::pytorch &&
                                                   takes_gradients_inside(context, region)
                                               ? kGradientAdvice
                                               : ""),
                     .conditions = conditions_of_compiling(context, region),
                     .fix = compiling(context, region),
                     .claims = region});
  }
}

}  // namespace gapscope::analyzers
