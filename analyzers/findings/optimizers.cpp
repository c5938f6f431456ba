#include "analyzers/findings/optimizers.h"

#include "analyzers/findings/option_events.h"
#include "analyzers/timeline/attributes.h"
#include "base/strings.h"

namespace gapscope::analyzers {
namespace {

/// What the constructors in torch.optim take.
struct StockOptimizers {
  std::string_view names;  // each between spaces
  bool takes_fused;
  bool takes_foreach;
  bool takes_capturable;
};

constexpr auto kStockOptimizers = std::to_array<StockOptimizers>({
    {" Adam AdamW ", true, true, true},
    {" SGD Adagrad ", true, true, false},
    {" ASGD Adadelta Adamax NAdam RAdam RMSprop Rprop ", false, true, true},
    {" LBFGS Muon SparseAdam ", false, false, false},
});

/// "Adam" from "Optimizer.step#Adam.step", and from the names of Lightning's wrappers around it.
std::string class_named_by(std::string_view name) {
  constexpr std::string_view kBefore = "Optimizer.step#";
  constexpr std::string_view kAfter = ".step";
  if (!name.starts_with(kBefore) || !name.ends_with(kAfter)) return "";
  name.remove_prefix(kBefore.size());
  name.remove_suffix(kAfter.size());
  for (const std::string_view wrapper : {"Lightning", "Fabric"}) {
    if (name.starts_with(wrapper) && name != wrapper) name.remove_prefix(wrapper.size());
  }
  return std::string(name);
}

OptionState off_if(bool is_taken) { return is_taken ? OptionState::off : OptionState::absent; }

void go_by_name(OptimizerUse& use) {
  for (const StockOptimizers& stock : kStockOptimizers) {
    if (!contains(stock.names, std::string(" ").append(use.name).append(" "))) continue;
    use.fused = off_if(stock.takes_fused);
    use.foreach = off_if(stock.takes_foreach);
    use.capturable = off_if(stock.takes_capturable);
  }
}

void go_by_recording(const FindingContext& context, std::span<const EventIndex> events,
                     OptimizerUse& use) {
  const auto all = [&](const char* key) { return common_option(context, events, key) == 1; };
  const auto any = [&](const char* key) { return common_option(context, events, key) != 0; };
  const auto state = [&](const char* is_taken, const char* is_set) {
    return all(is_set) ? OptionState::on : off_if(all(is_taken));
  };
  use.is_recorded = true;
  use.fused = state("takes_fused", "fused");
  use.foreach = state("takes_foreach", "foreach");
  use.capturable = state("takes_capturable", "capturable");
  use.has_own_step = any("own_step");
  use.hides_options = any("hides_options");
  use.is_differentiable = any("differentiable");
  use.has_tensor_rate = any("tensor_rate");
  use.is_restored = any("restored");
  std::set<std::string> layouts;
  for (const EventIndex event : events)
    layouts.insert(text_attribute(context.trace, context.rank.timeline[event], "layout"));
  if (layouts.contains("other")) use.layout = ParameterLayout::other;
  if (layouts.size() == 1 && layouts.contains("dense")) use.layout = ParameterLayout::dense;
}

/// The calls of `step` that hold such an operator, be it in the step of an optimizer that they
/// wrap.
std::set<EventIndex> steps_with(const FindingContext& context,
                                std::initializer_list<std::string_view> prefixes) {
  std::vector<Interval> found;
  for (const Operation& op : context.ops) {
    if (op.phase == Phase::optimizer && starts_with_any(context.trace.name(op.label), prefixes))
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

std::vector<OptimizerUse> optimizers_of(const FindingContext& context) {
  const Timeline& timeline = context.rank.timeline;
  const std::set<EventIndex> fused = steps_with(context, {"aten::_fused_"});
  // Clipping gradients takes foreach operators too, but none that adds.
  const std::set<EventIndex> batched =
      steps_with(context, {"aten::_foreach_add", "aten::_foreach_sub"});
  std::map<std::string, OptimizerUse> by_name;
  for (OperationIndex index = 0; index < context.ops.size(); ++index) {
    const Operation& op = context.ops[index];
    if (op.phase != Phase::optimizer || op.is_compiled) continue;
    OptimizerUse& use =
        by_name[class_named_by(context.trace.name(timeline[op.optimizer_step].label))];
    use.operations.push_back(index);
    if (!fused.contains(op.optimizer_step)) use.unfused.push_back(index);
  }
  if (by_name.empty()) return {};
  std::map<std::string, std::vector<EventIndex>> recorded;
  for (const EventIndex event : option_events(context, "optimizer options"))
    recorded[text_attribute(context.trace, timeline[event], "class")].push_back(event);
  std::vector<OptimizerUse> uses;
  for (auto& [name, use] : by_name) {
    use.name = name;
    if (const auto events = recorded.find(name); events != recorded.end()) {
      go_by_recording(context, events->second, use);
    } else {
      go_by_name(use);
    }
    // On a GPU it is the default, and so is on without being set.
    const auto is_batched = [&](OperationIndex index) {
      return batched.contains(context.ops[index].optimizer_step);
    };
    if (!use.unfused.empty() && std::ranges::all_of(use.unfused, is_batched))
      use.foreach = OptionState::on;
    uses.push_back(std::move(use));
  }
  return uses;
}

}  // namespace gapscope::analyzers
