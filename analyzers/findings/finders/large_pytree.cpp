// Compiled functions whose calls are slow because they take very many arrays.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kLeastLeaves = 100;
constexpr double kTinyLeafElements = 1024;
/// A call with no arguments costs about as much as this many leaves.
constexpr double kCallInLeaves = 15;

void find_large_pytrees(FindingContext& context) {
  std::map<DetailId, int64_t> leaves;
  std::map<LabelId, OperationIndices> functions;
  for (const OperationIndex index : context.select(&Operation::is_compiled)) {
    const Operation& op = context.ops[index];
    const auto [entry, is_new] = leaves.try_emplace(op.detail);
    if (is_new) entry->second = integer_attribute(context.trace, op.detail, "leaves").value_or(0);
    if (entry->second >= kLeastLeaves) functions[op.label].push_back(index);
  }
  for (const auto& [label, calls] : functions) {
    const Operation& first = context.ops[calls.front()];
    const auto count = static_cast<double>(leaves[first.detail]);
    std::vector<OperationSaving> savings(context.ops.size());
    const Estimate gone = Estimate{0.7, 0.95, 1} * (count / (count + kCallInLeaves));
    for (const OperationIndex index : calls) {
      const Operation& op = context.ops[index];
      savings[index].overhead = gone;
      // Each tiny leaf has a kernel and a buffer of its own, which stacking merges as well.
      if (op.signature->known() && op.signature->largest().elements <= kTinyLeafElements)
        savings[index].kernel_ns = Estimate{0.7, 0.9, 1} * gone * static_cast<double>(op.kernel_ns);
    }
    context.propose(
        {.kind = FindingKind::large_pytree,
         .category = Category::framework_overhead,
         .line_keys = context.line_keys_of(calls),
         .summary = fmt::format("{} takes {} in each call", context.name_of(first),
                                counted(leaves[first.detail], "separate array")),
         .evidence = {overhead_evidence(context, calls)},
         .fix = together({fix_from_savings(context, savings),
                          reducing_overhead_around(context, Estimate{0, 0.7, 1} * gone)}),
         .explains = calls});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::large_pytree>() {
  return {.find = find_large_pytrees, .turn = 150, .advice = "Pass fewer and larger arrays."};
}

}  // namespace gapscope::analyzers
