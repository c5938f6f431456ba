// Calls of compiled code that follow each other with only Python between them.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/conditions.h"
#include "analyzers/findings/shared/finder.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastCalls = 3;

void find_small_jits(FindingContext& context) {
  const OperationIndices short_calls = context.select([&](const Operation& op) {
    return is_tiny(context, op) && op.phase != Phase::loading && op.type != OperatorClass::read;
  });
  for (const OperationIndices& region : regions_of(context, short_calls)) {
    OperationIndices compiled = region;
    std::erase_if(compiled, [&](OperationIndex i) { return !context.ops[i].is_compiled; });
    const double calls = context.operations.per_call(compiled.size());
    // Among many more eager operators, those are the finding.
    if (calls < kLeastCalls || 3 * compiled.size() < region.size()) continue;
    const double merged = 1 - 1 / context.operations.per_call(region.size());
    std::vector<OperationSaving> savings(context.ops.size());
    for (const OperationIndex index : region) {
      savings[index].overhead = Estimate{0.85, 0.98, 1} * merged;
      // Running an executable has a cost of its own, which is most of a tiny one's time.
      if (!context.ops[index].on_device()) {
        savings[index].kernel_ns =
            Estimate{0, 0.3, 0.9} * (merged * static_cast<double>(context.ops[index].kernel_ns));
      }
    }
    context.propose({.kind = FindingKind::small_jit,
                     .category = Category::framework_overhead,
                     .line_keys = context.line_keys_of(compiled),
                     .summary = fmt::format(
                         "{} short calls of compiled code in a row, with only Python between them",
                         rounded(calls)),
                     .evidence = {overhead_evidence(context, region),
                                  fmt::format("Most are {}.", context.commonest(compiled))},
                     .conditions = conditions_of_compiling(context, region),
                     .fix = fix_from_savings(context, savings),
                     .explains = region});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::small_jit>() {
  return {.find = find_small_jits,
          .turn = 170,
          .advice = "Compile the code around these calls as well."};
}

}  // namespace gapscope::analyzers
