#include "analyzers/findings/shared/optimizers.h"

#include "analyzers/findings/shared/option_events.h"
#include "frameworks/frameworks.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

using frameworks::OperatorTraits;

/// The calls of `step` that hold such an operator, be it in the step of an optimizer that they
/// wrap.
std::set<EventIndex> steps_with(const FindingContext& context, bool OperatorTraits::*trait) {
  std::vector<Interval> found;
  for (const Operation& op : context.ops) {
    if (op.phase == Phase::optimizer && op.traits.*trait)
      found.push_back({op.at.start_ns, op.at.start_ns + 1});
  }
  std::set<EventIndex> steps;
  for (const Operation& op : context.ops) {
    if (op.phase == Phase::optimizer &&
        !overlapping(found, context.rank.timeline.interval(op.optimizer_step)).empty())
      steps.insert(op.optimizer_step);
  }
  return steps;
}

}  // namespace

std::vector<EagerOptimizer> optimizers_of(const FindingContext& context) {
  const Timeline& timeline = context.rank.timeline;
  const std::set<EventIndex> fused = steps_with(context, &OperatorTraits::is_fused_update);
  const std::set<EventIndex> batched = steps_with(context, &OperatorTraits::is_batched_update);
  std::map<std::string, EagerOptimizer> by_name;
  std::map<LabelId, EagerOptimizer*> by_step;
  for (OperationIndex index = 0; index < context.ops.size(); ++index) {
    const Operation& op = context.ops[index];
    if (op.phase != Phase::optimizer || op.is_compiled) continue;
    const LabelId step = timeline[op.optimizer_step].label;
    EagerOptimizer*& optimizer = by_step[step];
    if (optimizer == nullptr)
      optimizer = &by_name[frameworks::optimizer_of(context.trace.name(step))];
    if (!fused.contains(op.optimizer_step)) optimizer->unfused.push_back(index);
  }
  if (by_name.empty()) return {};
  for (const EventIndex event : option_events(context, "optimizer options")) {
    const auto named = by_name.find(text_attribute(context.trace, timeline[event], "class"));
    if (named != by_name.end()) named->second.use.options.push_back(timeline[event]);
  }
  const auto is_batched = [&](OperationIndex index) {
    return batched.contains(context.ops[index].optimizer_step);
  };
  std::vector<EagerOptimizer> optimizers;
  for (auto& [name, optimizer] : by_name) {
    optimizer.use.name = name;
    optimizer.use.is_batched =
        !optimizer.unfused.empty() && std::ranges::all_of(optimizer.unfused, is_batched);
    optimizer.use.gets_gradients_from_backward = context.operations.stores_gradients;
    optimizers.push_back(std::move(optimizer));
  }
  return optimizers;
}

}  // namespace gapscope::analyzers
