// A region of eager operators on the host that cost more to call than to run.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/conditions.h"
#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastOperators = 3;
/// With less overhead than this, what a compiler gains is the fusable chain's finding.
constexpr double kLeastOverheadShare = 0.35;

void find_tiny_operators(FindingContext& context) {
  // Beside a device, the cure for operators that launch too little is another: see launch_bound.
  const bool has_device = context.what_if.replay() != nullptr;
  const OperationIndices tiny = context.select([&](const Operation& op) {
    return is_tiny(context, op) && !op.is_compiled && !op.on_device() &&
           op.phase != Phase::loading &&
           (!has_device || (op.computes() && !context.rank.timeline.uses_device(op.event)));
  });
  for (const OperationIndices& region : regions_of(context, tiny)) {
    const Ledger time = context.host_ledger(context.line_keys_of(region));
    const int64_t overhead_ns = time[Category::framework_overhead];
    const int64_t kernels_ns = time[Category::compute] + time[Category::fusion_gap];
    if (context.operations.per_call(region.size()) < kLeastOperators ||
        ratio(overhead_ns, overhead_ns + kernels_ns) < kLeastOverheadShare) {
      continue;
    }
    // The backward pass is cured where its forward pass is written.
    OperationIndices forward = region;
    std::erase_if(forward,
                  [&](OperationIndex i) { return context.ops[i].phase != Phase::forward; });
    context.propose(
        {.kind = FindingKind::tiny_operators,
         .category = Category::framework_overhead,
         .line_keys = context.line_keys_of(forward.empty() ? region : forward),
         .summary = fmt::format("{} tiny operators a step, each called from Python",
                                context.count_per_step(region.size())),
         .evidence = {overhead_evidence(context, region),
                      fmt::format("Most are {}.", context.commonest(region))},
         .advice = takes_gradients_inside(context, region)
                       ? context.advice(FindingKind::tiny_operators, Situation::returns_gradients)
                       : "",
         .conditions = conditions_of_compiling(context, region),
         .fix = compiling(context, region),
         .explains = region});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::tiny_operators>() {
  return {.find = find_tiny_operators,
          .turn = 180,
          .advice = "Compile this code, or give each operator more to do."};
}

}  // namespace gapscope::analyzers
