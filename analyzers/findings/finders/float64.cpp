// Kernels that compute in double precision.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastFloat64Elements = 4096;
/// Half the bytes and twice the vector lanes; most GPUs have far fewer float64 units still.
constexpr Estimate kGainOnHost{0.38, 0.5, 0.62};
constexpr Estimate kGainOnDevice{0.3, 0.5, 0.9};

void find_float64(FindingContext& context) {
  const OperationIndices wide = context.select([&](const Operation& op) {
    // An argument that is converted on its way in says nothing of the kernels.
    if (op.is_dispatch && context.host_ledger({op.line_key})[Category::transfer] > 0) return false;
    const TensorSize largest = op.signature->largest();
    return largest.is_float64 && largest.elements >= kLeastFloat64Elements && op.computes() &&
           op.type != OperatorClass::cast && op.phase != Phase::loading;
  });
  if (wide.empty()) return;
  std::vector<OperationSaving> savings(context.ops.size());
  int64_t kernels_ns = 0;
  OperationIndices forward;
  for (const OperationIndex index : wide) {
    const Operation& op = context.ops[index];
    savings[index].kernel_ns =
        (op.on_device() ? kGainOnDevice : kGainOnHost) * static_cast<double>(op.kernel_ns);
    kernels_ns += op.kernel_ns;
    if (op.phase == Phase::forward) forward.push_back(index);
  }
  context.propose(
      {.kind = FindingKind::float64,
       .category = Category::compute,
       .line_keys = context.line_keys_of(forward),
       .related_line_keys = context.line_keys_of(wide),
       .summary = fmt::format("Kernels compute in float64 for {} a step",
                              duration(scaled(kernels_ns, 1 / context.operations.steps))),
       .evidence = {fmt::format("Most are {}.", context.commonest(wide))},
       .fix = fix_from_savings(context, savings)});
}

}  // namespace

template <>
Finder finder<FindingKind::float64>() {
  return {.find = find_float64, .turn = 90, .advice = "Use float32 if its precision is enough."};
}

}  // namespace gapscope::analyzers
