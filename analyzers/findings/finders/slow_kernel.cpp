// A kernel that is far slower than the same one is elsewhere in the run, on tensors of like size.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// Caches alone can make a kernel several times slower.
constexpr double kLeastSlowdown = 10;
constexpr double kLeastElements = 4096;
/// A larger result may get fresh pages, whose faults can cost fifty times what its kernel does.
constexpr double kMostHeapBytes = 128 << 10;
/// A GPU computes with denormal numbers at full speed, and no setting of the host reaches it.
constexpr std::string_view kDeviceAdvice =
    "Look at its inputs' strides and alignment, and at what runs beside it on other streams.";

/// Operations whose time for each byte should be alike. A product's work depends on its shapes.
std::tuple<LabelId, DetailId, bool, int, size_t> peers_of(const Operation& op) {
  const TensorSize largest = op.signature->largest();
  const auto full_inputs =
      std::ranges::count(op.signature->inputs, largest.bytes, &TensorSize::bytes);
  return {op.label, op.type == OperatorClass::product ? op.detail : DetailId{}, op.on_device(),
          std::ilogb(largest.bytes) * 32 + std::ilogb(largest.bytes / largest.elements),
          static_cast<size_t>(full_inputs)};
}

void find_slow_kernels(FindingContext& context) {
  const OperationIndices candidates = context.select([](const Operation& op) {
    const bool may_fault = !op.on_device() && op.signature->output().bytes > kMostHeapBytes;
    const bool is_regular =
        op.type == OperatorClass::product || (op.type == OperatorClass::pointwise && !may_fault);
    // The backward pass multiplies by broadcast gradients, which look as large as any.
    return is_regular && !op.is_dispatch && op.phase == Phase::forward && op.kernel_ns > 0 &&
           op.signature->largest().elements >= kLeastElements && op.nested_operators < 8;
  });
  const auto pace_of = [](const Operation& op) {
    return static_cast<double>(op.kernel_ns) / op.signature->largest().bytes;
  };
  std::map<decltype(peers_of(Operation())), double> best_pace;
  for (const OperationIndex index : candidates) {
    const Operation& op = context.ops[index];
    double& best = best_pace.try_emplace(peers_of(op), pace_of(op)).first->second;
    best = std::min(best, pace_of(op));
  }
  std::map<LineKey, OperationIndices> slow;
  for (const OperationIndex index : candidates) {
    const Operation& op = context.ops[index];
    if (pace_of(op) >= kLeastSlowdown * best_pace[peers_of(op)]) slow[op.line_key].push_back(index);
  }
  for (const auto& [line_key, selected] : slow) {
    // One that was merely interrupted is not slow at every step.
    if (context.operations.steps < 2 || context.operations.per_step(selected.size()) < 0.9)
      continue;
    std::vector<OperationSaving> savings(context.ops.size());
    for (const OperationIndex index : selected) {
      const Operation& op = context.ops[index];
      const double kept = best_pace[peers_of(op)] / pace_of(op);
      savings[index].kernel_ns =
          Estimate{1 - 4 * kept, 1 - 1.3 * kept, 1 - kept} * static_cast<double>(op.kernel_ns);
    }
    const Operation& first = context.ops[selected.front()];
    context.propose(
        {.kind = FindingKind::slow_kernel,
         .category = Category::compute,
         .line_keys = {line_key},
         .summary = fmt::format("{} is {} times slower here than elsewhere on tensors of its size",
                                context.name_of(first),
                                rounded(std::round(pace_of(first) / best_pace[peers_of(first)]))),
         .evidence = {fmt::format(
             "It takes {} for {}. The trace holds no values, so it cannot tell why.",
             duration(first.kernel_ns), byte_size(std::llround(first.signature->largest().bytes)))},
         .advice = std::string(first.on_device() ? kDeviceAdvice : ""),
         .fix = fix_from_savings(context, savings),
         .explains = selected});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::slow_kernel>() {
  // The advice is for a CPU.
  return {.find = find_slow_kernels,
          .turn = 80,
          .advice = "Look for denormal numbers or scattered strides in its inputs."};
}

}  // namespace gapscope::analyzers
