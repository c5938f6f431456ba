// Gathers what a fix takes off the sampled operations' kernels.
#pragma once

#include <vector>

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

class KernelSavings {
 public:
  explicit KernelSavings(const FindingContext& context)
      : context_(&context), savings_(context.ops.size()) {}

  /// The operation is no longer called, and its result no longer made.
  void remove(OperationIndex index, Estimate share = {0.9, 1, 1});
  /// It works on less, and so its result is smaller too.
  void shrink(OperationIndex index, Estimate share);
  void save(OperationIndex index, Estimate ns);
  /// `kept_ns` is what it would still take, the worst case as `low`.
  void shorten_to(OperationIndex index, Estimate kept_ns);

  [[nodiscard]] Fix fix() const;
  /// In order.
  [[nodiscard]] OperationIndices operations() const;
  /// Of the forward passes that those belong to.
  [[nodiscard]] LineKeys forward_lines() const;
  /// What those take now.
  [[nodiscard]] double kernels_ns() const;

 private:
  const FindingContext* context_;
  std::vector<OperationSaving> savings_;
  double unallocated_bytes_ = 0;
};

/// The rate that this program's large products reach, and failing that a usual share of the peak;
/// 0 if neither is known.
double reachable_flops_per_ns(const FindingContext& context, std::string_view dtype);

}  // namespace gapscope::analyzers
