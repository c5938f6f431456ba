#include "analyzers/operations/savings.h"

namespace gapscope::analyzers {

OperationSavings::OperationSavings(const Rank& rank, const Operations& operations,
                                   std::span<const OperationSaving> savings)
    : rank_(&rank) {
  for (size_t index = 0; index < savings.size(); ++index) {
    const Operation& op = operations.all[index];
    const OperationSaving& saving = savings[index];
    // Recording inflates an operator's measured overhead, so what it calls weighs it instead.
    overhead_[{op.line_key}].add(
        saving.overhead, 2.0 + op.nested_operators + 2.0 * static_cast<double>(op.on_device()));
    // What goes on inside compiled code is not saved along with eager operators of the same line.
    if (op.is_compiled && is_set(op.call_site.outer_operator))
      overhead_[{op.line_key, op.call_site.outer_operator}].add(saving.overhead, 1);
    const auto kernel_ns = static_cast<double>(op.kernel_ns);
    const Estimate share = share_of(saving.kernel_ns, kernel_ns);
    for (const WorkIndex work : op.work) {
      kernels_[key_of(work)].add(share, static_cast<double>(rank.graph[work].at.duration_ns()));
      launches_[key_of(work)].add(saving.launches, 1);
    }
    if (op.on_device()) continue;
    kernels_[{op.line_key}].add(share, kernel_ns);
    if (is_set(op.call_site.outer_operator))
      kernels_[{op.line_key, op.call_site.outer_operator}].add(share, kernel_ns);
  }
}

OperationSavings::Key OperationSavings::key_of(WorkIndex work) const {
  const Timeline& timeline = rank_->timeline;
  return {line_key_of(timeline.trace(), timeline.call_site(rank_->graph[work].launch)),
          timeline[rank_->graph[work].event].label};
}

Estimate OperationSavings::share_at(const Sums& sums, const Key& key) {
  const auto found = sums.find(key);
  return found != sums.end() ? share_of(found->second.saved, found->second.whole) : Estimate{};
}

Estimate OperationSavings::share_for(const Sums& sums, const Cause& cause) const {
  const Key exact{line_key_of(rank_->timeline.trace(), cause), cause.outer_operator};
  return share_at(sums, sums.contains(exact) ? exact : Key{exact.line_key});
}

Estimate OperationSavings::of_overhead(const Cause& cause) const {
  return share_for(overhead_, cause);
}

Estimate OperationSavings::of_host_kernels(const Cause& cause) const {
  return share_for(kernels_, cause);
}

Estimate OperationSavings::of_duration(WorkIndex work) const {
  return kernels_.empty() ? Estimate{} : share_at(kernels_, key_of(work));
}

WorkSaving OperationSavings::of_work(WorkIndex work) const {
  const Key key = key_of(work);
  return {share_at(kernels_, key), share_at(launches_, key)};
}

void add_fusion_saving(const Chain& chain, std::span<OperationSaving> savings) {
  for (size_t i = 0; i < chain.members.size(); ++i) {
    OperationSaving& saving = savings[chain.members[i]];
    saving.kernel_ns = larger_of(saving.kernel_ns, chain.saved_ns[i]);
    if (i > 0)
      saving.launches = chain.eager_bytes > 0 ? Estimate{0.8, 1, 1} : Estimate{0.4, 0.8, 1};
  }
}

OperationSavings fusion_gaps(const Rank& rank, const Operations& operations,
                             std::span<const Chain> chains) {
  std::vector<OperationSaving> savings(chains.empty() ? 0 : operations.all.size());
  for (const Chain& chain : chains) add_fusion_saving(chain, savings);
  return {rank, operations, savings};
}

}  // namespace gapscope::analyzers
