// A large table whose whole gradient is written and applied, though a batch touches few rows.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "analyzers/findings/shared/optimizers.h"
#include "analyzers/findings/shared/option_events.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastRowsForEachLookup = 8;
/// A row of a sparse gradient costs as much as this many of a dense one.
constexpr Estimate kCostOfSparseRow{8, 4, 2};

struct LookupTable {
  double elements = 0;
  /// In the sample.
  double looked_up = 0;
  double gradients = 0;
  LineKeys lines;
};

/// For a parameter: an embedding's backward operator, or the zeros that one of indexing starts
/// from.
bool makes_dense_gradient(std::span<const Operation> ops, const Operation& op) {
  if (op.forward == kNoOperation || ops[op.forward].use != OperatorUse::lookup) return false;
  const Operation& lookup = ops[op.forward];
  const OperationIndex source =
      lookup.inputs.empty() ? kNoOperation : lookup.inputs.front().producer;
  if (source != kNoOperation && ops[source].has_backward) return false;
  return op.use == OperatorUse::dense_lookup_gradient ||
         (op.use == OperatorUse::fill &&
          op.signature->output().elements == lookup.signature->input(0).elements);
}

/// By their sizes.
std::map<std::vector<int64_t>, LookupTable> tables_with_dense_gradients(
    const FindingContext& context) {
  std::map<std::vector<int64_t>, LookupTable> tables;
  for (const Operation& op : context.ops) {
    if (!makes_dense_gradient(context.ops, op)) continue;
    const Operation& lookup = context.ops[op.forward];
    const TensorShape& weight = lookup.signature->input(0);
    if (weight.sizes.size() != 2) continue;
    LookupTable& table = tables[weight.sizes];
    table.elements = weight.elements;
    table.looked_up += lookup.signature->input(1).elements;
    ++table.gradients;
    table.lines.insert(lookup.line_key);
  }
  std::erase_if(tables, [](const auto& row) {
    return kLeastRowsForEachLookup * row.second.looked_up >
           row.second.gradients * static_cast<double>(row.first.front());
  });
  // One that is also read whole, as by a language model's head or a penalty, needs all its
  // gradient.
  for (const Operation& op : context.ops) {
    const bool reads_whole = op.use == OperatorUse::matrix_product ||
                             (op.has_backward && op.computes() && op.use != OperatorUse::lookup);
    if (op.phase != Phase::forward || !reads_whole) continue;
    for (const TensorShape& operand : op.signature->input_shapes) {
      tables.erase(operand.sizes);
      tables.erase({operand.size(1), operand.size(0)});
    }
  }
  return tables;
}

LineKey line_that_made_table(const FindingContext& context, const std::vector<int64_t>& sizes) {
  for (const EventIndex made : option_events(context, "embedding made")) {
    const DetailId detail = context.rank.timeline[made].detail;
    if (integer_attribute(context.trace, detail, "rows") == sizes[0] &&
        integer_attribute(context.trace, detail, "width") == sizes[1])
      return context.line_key(made);
  }
  return {};
}

/// The one whose step has the table, unless it is among many in a list.
frameworks::OptimizerUse optimizer_of_table(const FindingContext& context,
                                            const OperationIndices& on_table) {
  std::vector<EagerOptimizer> optimizers = optimizers_of(context);
  for (const EagerOptimizer& optimizer : optimizers) {
    const auto is_on_table = [&](OperationIndex index) {
      return std::ranges::binary_search(on_table, index);
    };
    if (optimizers.size() == 1 || std::ranges::any_of(optimizer.unfused, is_on_table))
      return optimizer.use;
  }
  return {};
}

void find_dense_embedding_gradients(FindingContext& context) {
  const auto tables = tables_with_dense_gradients(context);
  if (tables.empty()) return;
  KernelSavings savings(context);
  bool is_clipped = false;
  for (const OperationIndex index : context.select(
           [](const Operation& op) { return op.computes() && op.use != OperatorUse::lookup; })) {
    const Operation& op = context.ops[index];
    const bool makes_gradient = makes_dense_gradient(context.ops, op);
    const TensorShape& tensor =
        context.ops[makes_gradient ? op.forward : index].signature->input(0);
    const auto table = tables.find(tensor.sizes);
    if (table == tables.end()) continue;
    is_clipped = is_clipped || (op.use == OperatorUse::norm_or_scale && op.phase == Phase::forward);
    const double touched =
        table->second.looked_up / table->second.gradients / static_cast<double>(tensor.size(0));
    Estimate share = Estimate::exactly(1);
    savings.shrink(index, share_of((share += kCostOfSparseRow * -touched) * table->second.elements,
                                   tensor.elements));
  }
  const auto& [sizes, table] =
      *std::ranges::max_element(tables, {}, [](const auto& row) { return row.second.elements; });
  const OperationIndices on_table = savings.operations();
  const bool communicates =
      !context.host_events([](const Label& label) { return label.role == Role::communication; })
           .empty();
  const frameworks::TailoredAdvice change = context.framework_for_advice.sparse_gradient_advice(
      context.trace, optimizer_of_table(context, on_table), is_clipped);
  context.propose(
      {.kind = FindingKind::dense_embedding_gradient,
       .category = Category::compute,
       .line_keys = table.lines,
       // The gradient is freed at a line that runs no operator.
       .related_line_keys = context.line_keys_with(Activity::allocator),
       .summary =
           fmt::format("An embedding of {} rows gets a dense gradient, though a batch looks up {}",
                       with_commas(sizes[0]), rounded(table.looked_up / table.gradients)),
       .evidence = {fmt::format("Writing and applying all of it takes {}.",
                                context.sampled_time_per_step(savings.kernels_ns()))},
       .advice = change.advice,
       .remedy = communicates ? std::string_view() : change.option,
       .conditions =
           communicates ? "Between ranks, NCCL and sharding take no sparse gradients." : "",
       .fix = savings.fix(),
       .explains = on_table,
       .fix_at = line_that_made_table(context, sizes)});
}

}  // namespace

template <>
Finder finder<FindingKind::dense_embedding_gradient>() {
  return {.find = find_dense_embedding_gradients,
          .turn = 82,
          .advice = "Give the table a sparse gradient, and an optimizer that takes one."};
}

}  // namespace gapscope::analyzers
