// An optimizer that runs its operators once for each parameter.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/optimizers.h"
#include "analyzers/steps/passes.h"
#include "base/numbers.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastUpdateOperators = 12;
/// Of the overhead that a fused kernel removes. On a CPU, a batched operator loops in C++.
constexpr Estimate kBatchingOnHost{0.25, 0.5, 0.75};
constexpr Estimate kBatchingOnDevice{0.7, 0.85, 1};

Fix changing(const FindingContext& context, const OperationIndices& all,
             const OperationIndices& single, Estimate of_fusing, bool fuses, bool on_device) {
  // Gathering each parameter's state in Python stays, and weighs less the more operators go.
  std::set<LabelId> kinds;
  for (const OperationIndex index : single) kinds.insert(context.ops[index].label);
  // An operator that launches a kernel costs the host more than a tiny one on a CPU.
  constexpr double kWeightOnDevice = 2.5;
  const double each = static_cast<double>(kinds.size()) * (on_device ? kWeightOnDevice : 1);
  const Estimate gone =
      Estimate{each / (each + 8), each / (each + 4), each / (each + 2.5)} * of_fusing;
  std::vector<OperationSaving> savings(context.ops.size());
  std::set<LabelId> ranges;
  for (const OperationIndex index : all) {
    const Operation& op = context.ops[index];
    ranges.insert(context.rank.timeline[op.optimizer_step].label);
    savings[index] = {.overhead = gone, .launches = Estimate{0.7, 0.95, 1} * of_fusing};
    if (is_tiny(context, op))
      savings[index].kernel_ns = Estimate{0.4, 0.6, 0.8} * gone * static_cast<double>(op.kernel_ns);
  }
  for (const Chain& chain : context.chains) {
    if (fuses && std::ranges::binary_search(all, chain.members.front()))
      add_fusion_saving(chain, savings);
  }
  // Without lines, the Python between the operators belongs to no operator's line. Some of it may
  // be that of a closure.
  std::set<EventIndex> steps;
  for (const OperationIndex index : all) steps.insert(context.ops[index].optimizer_step);
  const auto inside = std::ranges::count_if(
      context.ops, [&](const Operation& op) { return steps.contains(op.optimizer_step); });
  const Fix between =
      reducing_host_time(gone * ratio(std::ssize(all), inside), [ranges](const HostCause& cause) {
        return !is_set(cause.site) && category_of(cause.activity) == Category::framework_overhead &&
               ranges.contains(cause.outer_operator);
      });
  return together({fix_from_savings(context, savings), between});
}

/// Its options are recorded at the line that makes it, and again where a state is loaded into it.
LineKey made_at(const FindingContext& context, const frameworks::OptimizerUse& use) {
  LineKeys lines;
  for (const Event& options : use.options) {
    if (integer_attribute(context.trace, options.detail, "restored") != 1)
      lines.insert(
          line_key_of(context.trace, CallSite{context.trace.stacks[options.stack].user_frame}));
  }
  // Of several of one class, the trace does not tell which is the costly one.
  return lines.size() == 1 ? *lines.begin() : LineKey{};
}

/// Under a library's trainer, its line also has the evaluations and rollouts, which few windows
/// see.
double share_in_optimizers(const FindingContext& context) {
  constexpr double kMostThatGoes = 0.8;
  if (context.what_if.replay() != nullptr || context.rank.steps.interludes.empty()) return 1;
  const Timeline& timeline = context.rank.timeline;
  const std::vector<Interval> steps =
      intervals_of(timeline, timeline.outermost(context.rank.steps.thread, Role::optimizer_step));
  return kMostThatGoes *
         ratio(covered_ns(steps, context.what_if.range()), context.what_if.range_ns());
}

void examine(FindingContext& context, EagerOptimizer& optimizer) {
  OperationIndices all = optimizer.unfused;
  std::erase_if(all, [&](OperationIndex index) { return context.explained[index]; });
  OperationIndices single = all;
  std::erase_if(single, [&](OperationIndex index) {
    const Operation& op = context.ops[index];
    // A batched optimizer still reads each parameter's step count.
    return !op.computes() || op.type == OperatorClass::batched || op.type == OperatorClass::read ||
           context.trace.labels[op.label].kind != EventKind::op;
  });
  if (context.operations.per_step(single.size()) < kLeastUpdateOperators) return;
  optimizer.use.on_device = std::ranges::any_of(
      single, [&](OperationIndex index) { return context.ops[index].on_device(); });
  std::optional<frameworks::OptimizerChange> change =
      context.framework_for_advice.optimizer_change(context.trace, optimizer.use);
  if (!change) {
    // The advice for the program's own operators does not fit these either.
    for (const OperationIndex index : all) context.explained[index] = true;
    return;
  }
  const Estimate of_fusing = change->fuses             ? Estimate::exactly(1)
                             : optimizer.use.on_device ? kBatchingOnDevice
                                                       : kBatchingOnHost;
  LineKeys in_step;
  for (const OperationIndex index : all)
    in_step.insert(context.line_key(context.ops[index].optimizer_step));
  const Ledger time = context.host_ledger(context.line_keys_of(all));
  context.propose(
      {.kind = FindingKind::per_parameter_optimizer,
       .category = change->fuses && time[Category::fusion_gap] > time[Category::framework_overhead]
                       ? Category::fusion_gap
                       : Category::framework_overhead,
       .line_keys = context.line_keys_of(all),
       .related_line_keys = in_step,
       .summary =
           fmt::format("The optimizer updates one parameter at a time, in {} operators a step",
                       context.count_per_step(single.size())),
       .evidence = {fmt::format("Most are {}.", context.commonest(single))},
       .advice = std::move(change->advice),
       .remedy = change->option,
       .fix = changing(context, all, single, of_fusing, change->fuses, optimizer.use.on_device),
       .explains = all,
       .fix_at = made_at(context, optimizer.use),
       .most_saving = share_in_optimizers(context)});
}

void find_per_parameter_optimizer(FindingContext& context) {
  for (EagerOptimizer& optimizer : optimizers_of(context)) examine(context, optimizer);
}

}  // namespace

template <>
Finder finder<FindingKind::per_parameter_optimizer>() {
  return {.find = find_per_parameter_optimizer,
          .turn = 130,
          .advice = "Update all parameters in one kernel."};
}

}  // namespace gapscope::analyzers
