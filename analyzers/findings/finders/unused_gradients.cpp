// Gradients that are computed for parameters which no optimizer has.
#include <fmt/format.h>

#include <algorithm>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "analyzers/findings/shared/option_events.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

/// Whether anything that stays needs each operation's result. Clipping and clearing do not count.
std::vector<bool> needed_operations(const FindingContext& context) {
  const std::vector<Operation>& ops = context.ops;
  std::vector<bool> is_needed(ops.size());
  bool precedes_update = false;
  for (size_t index = ops.size(); index-- > 0;) {
    const Operation& op = ops[index];
    if (index + 1 < ops.size() && ops[index + 1].step > op.step + 1) precedes_update = false;
    precedes_update = precedes_update || op.phase == Phase::optimizer;
    const bool only_tidies = op.phase == Phase::forward &&
                             (op.use == OperatorUse::norm_or_scale || op.use == OperatorUse::fill);
    if (op.phase == Phase::backward ? !precedes_update : op.computes() && !only_tidies)
      is_needed[index] = true;
    if (!is_needed[index]) continue;
    for (const Input& input : op.inputs) {
      if (input.producer != kNoOperation) is_needed[input.producer] = true;
    }
  }
  return is_needed;
}

void find_unused_gradients(FindingContext& context) {
  const std::vector<EventIndex> notes = option_events(context, "unoptimized parameters");
  if (notes.empty() || !context.operations.has_edges) return;
  const Event& note = context.rank.timeline[notes.back()];
  const int64_t elements = integer_attribute(context.trace, note.detail, "elements").value_or(0);
  const std::vector<bool> is_needed = needed_operations(context);
  KernelSavings savings(context);
  double unused_elements = 0;
  double backward_passes = 0;
  for (const OperationIndex index :
       context.select([](const Operation& op) { return op.phase == Phase::backward; })) {
    const Operation& op = context.ops[index];
    backward_passes += index == 0 || context.ops[index - 1].phase != Phase::backward ? 1 : 0;
    // A view is nobody's producer, so it goes as what it looks at does.
    const bool looks_at_needed = std::ranges::any_of(op.inputs, [&](const Input& input) {
      return input.producer == kNoOperation || is_needed[input.producer];
    });
    if (op.computes() ? !is_needed[index] : !op.inputs.empty() && !looks_at_needed)
      savings.remove(index);
    if (!op.stores_gradient || !op.computes() || is_needed[index]) continue;
    unused_elements += op.signature->input(0).elements;
  }
  // One operator computes both gradients of a convolution, and that of its input may be needed.
  for (const OperationIndex index : context.select([](const Operation& op) {
         return op.phase == Phase::backward && op.use == OperatorUse::convolution;
       })) {
    const std::vector<TensorShape>& results = context.ops[index].signature->output_shapes;
    if (!is_needed[index] || results.size() < 2 || results[0].elements == 0 ||
        results[1].elements == 0)
      continue;
    const bool updates_weight =
        std::ranges::any_of(context.ops[index].consumers, [&](OperationIndex reader) {
          return is_needed[reader] && (context.ops[reader].stores_gradient ||
                                       context.ops[reader].phase != Phase::backward);
        });
    if (!updates_weight) savings.shrink(index, {0.35, 0.5, 0.65});
  }
  // More than the parameters that were counted means that edges are missing, as through a
  // collective.
  if (unused_elements > 1.2 * static_cast<double>(elements) * backward_passes) return;
  const std::string module = text_attribute(context.trace, note, "module");
  context.propose(
      {.kind = FindingKind::unused_gradients,
       .category = Category::compute,
       .line_keys = savings.forward_lines(),
       .summary = fmt::format("Gradients are computed for {}{} that no optimizer has",
                              counted(elements, "weight"), module.empty() ? "" : " of " + module),
       .evidence = {fmt::format("{} operators a step of the backward pass serve only them.",
                                context.count_per_step(savings.operations().size()))},
       .conditions = "Clipping by the norm of all gradients then gets another norm.",
       .fix = savings.fix(),
       .explains = savings.operations(),
       .fix_at = context.line_key(notes.back())});
}

}  // namespace

template <>
Finder finder<FindingKind::unused_gradients>() {
  return {.find = find_unused_gradients,
          .turn = 78,
          .advice = "Freeze those parameters, if they are meant to stay as they are."};
}

}  // namespace gapscope::analyzers
