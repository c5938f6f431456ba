#include "analyzers/findings/shared/kernel_savings.h"

#include <algorithm>

#include "analyzers/findings/shared/compiling.h"

namespace gapscope::analyzers {

void KernelSavings::remove(OperationIndex index, Estimate share) {
  shrink(index, share);
  savings_[index].overhead = savings_[index].launches = share;
}

void KernelSavings::shrink(OperationIndex index, Estimate share) {
  const Operation& op = context_->ops[index];
  save(index, share * static_cast<double>(op.kernel_ns));
  // A GPU's allocator takes as long for a small block as for a large one.
  if (op.computes() && !op.on_device())
    unallocated_bytes_ += share.expected * op.signature->output().bytes;
}

void KernelSavings::save(OperationIndex index, Estimate ns) {
  const auto kernel_ns = static_cast<double>(context_->ops[index].kernel_ns);
  savings_[index].kernel_ns = share_of(ns, kernel_ns) * kernel_ns;
}

void KernelSavings::shorten_to(OperationIndex index, Estimate kept_ns) {
  Estimate saved_ns = Estimate::exactly(static_cast<double>(context_->ops[index].kernel_ns));
  save(index, saved_ns += kept_ns * -1);
}

Fix KernelSavings::fix() const {
  return together(
      {fix_from_savings(*context_, savings_), allocating_less(*context_, unallocated_bytes_)});
}

OperationIndices KernelSavings::operations() const {
  OperationIndices touched;
  for (OperationIndex index = 0; index < savings_.size(); ++index) {
    if (savings_[index].kernel_ns.high > 0 || savings_[index].overhead.high > 0)
      touched.push_back(index);
  }
  return touched;
}

LineKeys KernelSavings::forward_lines() const {
  LineKeys lines;
  for (const OperationIndex index : operations()) {
    const Operation& op = context_->ops[index];
    if (op.phase == Phase::forward) lines.insert(op.line_key);
    if (op.forward != kNoOperation) lines.insert(context_->ops[op.forward].line_key);
  }
  return lines;
}

double KernelSavings::kernels_ns() const {
  double ns = 0;
  for (const OperationIndex index : operations())
    ns += static_cast<double>(context_->ops[index].kernel_ns);
  return ns;
}

double reachable_flops_per_ns(const FindingContext& context, std::string_view dtype) {
  constexpr double kLeastFlopsPerByte = 16;
  constexpr double kLeastFlops = 1e7;
  constexpr double kUsualShareOfPeak = 0.6;
  double flops = 0;
  double ns = 0;
  for (const OperationCost& cost : context.costs.all) {
    for (const Product& product : cost.products) {
      if (!product.cost || product.cost->dtype != dtype || product.cost->rows == 0 ||
          product.cost->flops < std::max(kLeastFlops, kLeastFlopsPerByte * product.cost->bytes))
        continue;
      flops += product.cost->flops;
      ns += static_cast<double>(product.ns);
    }
  }
  return ns > 0 ? flops / ns : kUsualShareOfPeak * context.costs.roofline.flops_per_ns(dtype);
}

}  // namespace gapscope::analyzers
