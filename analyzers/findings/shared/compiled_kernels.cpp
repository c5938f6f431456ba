#include "analyzers/findings/shared/compiled_kernels.h"

namespace gapscope::analyzers {
namespace {

bool has_gpu(const FindingContext& context) {
  return context.rank.timeline.has_gpu(context.rank.steps.process);
}

}  // namespace

bool reuses_pages_when_compiled(const FindingContext& context, const OperationIndices& selected) {
  // A program's temporaries are one allocation, and glibc maps one above this size afresh.
  constexpr double kMostKeptBytes = 32 << 20;
  // Products cannot be fused away, and the forward pass's stay until the backward pass.
  constexpr double kShareAliveTogether = 1.0 / 3;
  double bytes = 0;
  for (const OperationIndex index : selected) {
    const Operation& op = context.ops[index];
    if (op.type == OperatorClass::product && op.signature->known())
      bytes += op.signature->output().bytes;
  }
  return kShareAliveTogether * bytes / context.operations.steps <= kMostKeptBytes;
}

Estimate page_faults_ns(const FindingContext& context, const Operation& op) {
  constexpr double kLeastMappedBytes = 1 << 20;
  // For a trace that does not tell.
  constexpr double kUsualFaultNsPerByte = 2000.0 / 4096;
  const std::optional<CpuRates>& cpu = context.costs.roofline.cpu;
  if (!op.is_dispatch || !op.signature->known() ||
      op.signature->output().bytes < kLeastMappedBytes || has_gpu(context)) {
    return {};
  }
  return Estimate{0, 0.8, 1} * std::min((cpu ? cpu->fresh_ns_per_byte : kUsualFaultNsPerByte) *
                                            op.signature->output().bytes,
                                        0.75 * static_cast<double>(op.kernel_ns));
}

Estimate storing_masks_ns(const FindingContext& context, const OperationIndices& selected) {
  if (has_gpu(context)) return {};
  std::map<OperationIndex, bool> only_signs_are_needed;
  for (const Operation& op : context.ops) {
    if (op.phase != Phase::backward || op.is_compiled) continue;
    for (const Input& input : op.inputs) {
      if (input.producer == kNoOperation || context.ops[input.producer].traits.mask_cost == nullptr)
        continue;
      bool& only_signs = only_signs_are_needed.try_emplace(input.producer, true).first->second;
      only_signs = only_signs && op.traits.reads_only_signs;
    }
  }
  double sum_ns = 0;
  for (const auto& [index, only_signs] : only_signs_are_needed) {
    const Operation& masked = context.ops[index];
    if (!only_signs || !masked.signature->known() || !std::ranges::binary_search(selected, index))
      continue;
    const frameworks::MaskCost& cost = *masked.traits.mask_cost;
    sum_ns += std::min(cost.ns_per_element * masked.signature->largest().elements,
                       cost.most_times_the_operator * static_cast<double>(masked.kernel_ns));
  }
  return Estimate{0, 1, 1.4} * (sum_ns / context.operations.steps);
}

Estimate less_unforeseen_kernels(const FindingContext& context, Estimate saved_ns) {
  constexpr double kMostAddedShare = 0.1;
  if (has_gpu(context)) return saved_ns;
  for (const auto& [cause, ns] : context.what_if.host_time()) {
    if (category_of(cause.activity) == Category::compute)
      saved_ns.low -= kMostAddedShare * static_cast<double>(ns);
  }
  return larger_of(saved_ns, {});
}

}  // namespace gapscope::analyzers
