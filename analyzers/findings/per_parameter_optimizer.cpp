// An optimizer that runs its operators once for each parameter.

#include <fmt/format.h>

#include "analyzers/findings/compiling.h"
#include "analyzers/findings/finders.h"
#include "analyzers/findings/optimizers.h"
#include "base/strings.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastUpdateOperators = 12;
/// Of the overhead that a fused kernel removes. On a CPU, a foreach operator loops in C++.
constexpr Estimate kForeachOnHost{0.25, 0.5, 0.75};
constexpr Estimate kForeachOnDevice{0.7, 0.85, 1};

struct OptimizerChange {
  std::string advice;
  bool fuses = false;
};

bool ever_runs(const Trace& trace, std::initializer_list<std::string_view> parts) {
  for (size_t id = 1; id < trace.labels.id_limit(); ++id) {
    const std::string_view name = trace.name(static_cast<LabelId>(id));
    if (name.starts_with("aten::") && contains_any(name, parts)) return true;
  }
  return false;
}

bool can_fuse(const FindingContext& context, const OptimizerUse& use, bool on_device) {
  // Not every release has a fused Adagrad for GPUs.
  return use.fused == OptionState::off && use.layout != ParameterLayout::other &&
         !use.is_differentiable && !(on_device && use.name == "Adagrad") &&
         !ever_runs(context.trace, {"sparse"});
}

std::string setting(const OptimizerUse& use, std::string_view option) {
  return use.hides_options ? fmt::format("Have {} pass {}=True to its base class", use.name, option)
                           : fmt::format("Construct {} with {}=True", use.name, option);
}

std::string fusing_advice(const FindingContext& context, const OptimizerUse& use) {
  std::string advice = setting(use, "fused");
  if (use.foreach == OptionState::on) advice += " and no foreach option";
  if (!use.is_recorded) {
    advice +=
        ", if it is torch.optim's and its parameters are dense floating-point tensors, not "
        "strided views";
  } else if (use.layout == ParameterLayout::unknown) {
    advice += ", if its parameters are dense floating-point tensors, not strided views";
  }
  advice += ".";
  if (use.is_recorded && !context.operations.stores_gradients)
    advice += " Gradients that are set by hand must have the strides of their parameters.";
  if (ever_runs(context.trace, {"_amp_foreach_non_finite_check"}))
    advice += " Lightning refuses that where its Trainer clips gradients in 16-mixed precision.";
  return advice;
}

std::string with_shared_conditions(std::string advice, const OptimizerUse& use) {
  if (use.has_own_step) advice += " Its step is not PyTorch's, and has to heed that option.";
  if (use.is_restored)
    advice += " Set it in the checkpoint's param_groups too, since loading them overwrites it.";
  return advice;
}

/// Nothing if there is no option left to set, and no code of its own to rewrite.
std::optional<OptimizerChange> change_for(const FindingContext& context, const OptimizerUse& use,
                                          bool on_device) {
  if (context.advised != Framework::pytorch) return OptimizerChange{.fuses = true};
  if (use.fused == OptionState::on || use.is_differentiable) return {};
  if (can_fuse(context, use, on_device))
    return OptimizerChange{with_shared_conditions(fusing_advice(context, use), use), true};
  if (use.foreach == OptionState::off && !use.has_tensor_rate) {
    return OptimizerChange{with_shared_conditions(
        fmt::format("{}, if {}there is memory for another copy of its parameters.",
                    setting(use, "foreach"), use.is_recorded ? "" : "it is torch.optim's and "),
        use)};
  }
  if (use.foreach == OptionState::unknown) return OptimizerChange{};
  if (use.foreach != OptionState::absent || !use.has_own_step) return {};
  return OptimizerChange{
      fmt::format("{} has no option for that. Write its step with the torch._foreach_ operators, "
                  "which take lists of tensors.",
                  use.name)};
}

Fix changing(const FindingContext& context, const Selection& all, const Selection& single,
             Estimate of_fusing, bool fuses) {
  // Gathering each parameter's state in Python stays, and weighs less the more operators go.
  std::set<LabelId> kinds;
  for (const OperationIndex index : single) kinds.insert(context.ops[index].label);
  const auto each = static_cast<double>(kinds.size());
  const Estimate gone =
      Estimate{each / (each + 8), each / (each + 4), each / (each + 2.5)} * of_fusing;
  std::vector<OperationSaving> cuts(context.ops.size());
  std::set<LabelId> ranges;
  for (const OperationIndex index : all) {
    const Operation& op = context.ops[index];
    ranges.insert(context.rank.timeline[op.optimizer_step].label);
    cuts[index] = {.overhead = gone, .launches = Estimate{0.7, 0.95, 1} * of_fusing};
    if (is_tiny(context, op))
      cuts[index].kernel_ns = Estimate{0.4, 0.6, 0.8} * gone * static_cast<double>(op.kernel_ns);
  }
  for (const Chain& chain : context.chains) {
    if (fuses && std::ranges::binary_search(all, chain.members.front()))
      add_fusion_saving(chain, cuts);
  }
  // Without lines, the Python between the operators belongs to no operator's line. Some of it may
  // be that of a closure.
  std::set<EventIndex> steps;
  for (const OperationIndex index : all) steps.insert(context.ops[index].optimizer_step);
  const auto inside = std::ranges::count_if(
      context.ops, [&](const Operation& op) { return steps.contains(op.optimizer_step); });
  const Fix between =
      host_cut(gone * ratio(std::ssize(all), inside), [ranges](const HostCause& cause) {
        return !is_set(cause.site) && category_of(cause.activity) == Category::framework_overhead &&
               ranges.contains(cause.outer_operator);
      });
  return together({cutting(context, cuts), between});
}

void examine(FindingContext& context, const OptimizerUse& use) {
  Selection all = use.unfused;
  std::erase_if(all, [&](OperationIndex index) { return context.claimed[index]; });
  Selection single = all;
  std::erase_if(single, [&](OperationIndex index) {
    const Operation& op = context.ops[index];
    // A batched optimizer still reads each parameter's step count.
    return !op.computes() || op.type == OperatorClass::batched || op.type == OperatorClass::read ||
           context.trace.labels[op.label].kind != EventKind::op;
  });
  if (context.operations.per_step(single.size()) < kLeastUpdateOperators) return;
  const bool on_device = std::ranges::any_of(
      single, [&](OperationIndex index) { return context.ops[index].on_device(); });
  std::optional<OptimizerChange> change = change_for(context, use, on_device);
  if (!change) {
    // The advice for the program's own operators does not fit these either.
    for (const OperationIndex index : all) context.claimed[index] = true;
    return;
  }
  const Estimate of_fusing = change->fuses ? Estimate::exactly(1)
                             : on_device   ? kForeachOnDevice
                                           : kForeachOnHost;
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
       .further_line_keys = in_step,
       .summary =
           fmt::format("The optimizer updates one parameter at a time, in {} operators a step",
                       context.count_a_step(single.size())),
       .evidence = {fmt::format("Most are {}.", context.commonest(single))},
       .advice = std::move(change->advice),
       .fix = changing(context, all, single, of_fusing, change->fuses),
       .claims = all});
}

}  // namespace

void find_per_parameter_optimizer(FindingContext& context) {
  for (const OptimizerUse& use : optimizers_of(context)) examine(context, use);
}

}  // namespace gapscope::analyzers
