// torch.optim, and so which options advice may name. collector/torch/ records how each is set up.
#include <fmt/format.h>

#include <array>
#include <set>

#include "base/strings.h"
#include "frameworks/pytorch/pytorch.h"
#include "trace/model/attributes.h"

namespace gapscope::frameworks {
namespace {

/// An argument of an optimizer's constructor.
enum class OptionState { unknown, absent, off, on };

enum class ParameterLayout { unknown, dense, other };

/// How all optimizers of one class are set up.
struct Setup {
  std::string name;
  OptionState fused{};
  OptionState foreach{};
  OptionState capturable{};
  /// `dense` is floating-point and not a strided view.
  ParameterLayout layout{};
  /// Its options were recorded. Otherwise they are those of torch.optim's class of that name.
  bool is_recorded = false;
  /// Its step is not torch.optim's, and need not heed the options that it inherits.
  bool has_own_step = false;
  /// Only the constructor of its base class takes them.
  bool hides_options = false;
  bool is_differentiable = false;
  bool has_tensor_rate = false;
  bool is_restored = false;

  [[nodiscard]] std::string spoken_name() const { return name.empty() ? "the optimizer" : name; }
};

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

OptionState off_if(bool is_taken) { return is_taken ? OptionState::off : OptionState::absent; }

void go_by_name(Setup& setup) {
  for (const StockOptimizers& stock : kStockOptimizers) {
    if (!contains(stock.names, std::string(" ").append(setup.name).append(" "))) continue;
    setup.fused = off_if(stock.takes_fused);
    setup.foreach = off_if(stock.takes_foreach);
    setup.capturable = off_if(stock.takes_capturable);
  }
}

void go_by_recording(const Trace& trace, std::span<const Event> events, Setup& setup) {
  const auto all = [&](const char* key) { return common_attribute(trace, events, key) == 1; };
  const auto any = [&](const char* key) { return common_attribute(trace, events, key) != 0; };
  const auto state = [&](const char* is_taken, const char* is_set) {
    return all(is_set) ? OptionState::on : off_if(all(is_taken));
  };
  setup.is_recorded = true;
  setup.fused = state("takes_fused", "fused");
  setup.foreach = state("takes_foreach", "foreach");
  setup.capturable = state("takes_capturable", "capturable");
  setup.has_own_step = any("own_step");
  setup.hides_options = any("hides_options");
  setup.is_differentiable = any("differentiable");
  setup.has_tensor_rate = any("tensor_rate");
  setup.is_restored = any("restored");
  std::set<std::string> layouts;
  for (const Event& event : events) layouts.insert(text_attribute(trace, event, "layout"));
  if (layouts.contains("other")) setup.layout = ParameterLayout::other;
  if (layouts.size() == 1 && layouts.contains("dense")) setup.layout = ParameterLayout::dense;
}

Setup setup_of(const Trace& trace, const OptimizerUse& use) {
  Setup setup{.name = use.name};
  if (use.options.empty()) {
    go_by_name(setup);
  } else {
    go_by_recording(trace, use.options, setup);
  }
  // On a GPU it is the default, and so is on without being set.
  if (use.is_batched) setup.foreach = OptionState::on;
  return setup;
}

bool ever_runs(const Trace& trace, std::initializer_list<std::string_view> parts) {
  for (size_t id = 1; id < trace.labels.id_limit(); ++id) {
    const std::string_view name = trace.name(static_cast<LabelId>(id));
    if (name.starts_with("aten::") && contains_any(name, parts)) return true;
  }
  return false;
}

bool can_fuse(const Trace& trace, const Setup& setup, bool on_device) {
  // Not every release has a fused Adagrad for GPUs.
  return setup.fused == OptionState::off && setup.layout != ParameterLayout::other &&
         !setup.is_differentiable && !(on_device && setup.name == "Adagrad") &&
         !ever_runs(trace, {"sparse"});
}

std::string setting(const Setup& setup, std::string_view option) {
  return setup.hides_options
             ? fmt::format("Have {} pass {}=True to its base class", setup.name, option)
             : fmt::format("Construct {} with {}=True", setup.name, option);
}

std::string fusing_advice(const Trace& trace, const Setup& setup,
                          bool gets_gradients_from_backward) {
  std::string advice = setting(setup, "fused");
  if (setup.foreach == OptionState::on) advice += " and no foreach option";
  if (!setup.is_recorded) {
    advice +=
        ", if it is torch.optim's and its parameters are dense floating-point tensors, not "
        "strided views";
  } else if (setup.layout == ParameterLayout::unknown) {
    advice += ", if its parameters are dense floating-point tensors, not strided views";
  }
  advice += ".";
  if (setup.is_recorded && !gets_gradients_from_backward)
    advice += " Gradients that are set by hand must have the strides of their parameters.";
  if (ever_runs(trace, {"_amp_foreach_non_finite_check"}))
    advice += " Lightning refuses that where its Trainer clips gradients in 16-mixed precision.";
  return advice;
}

std::string with_shared_conditions(std::string advice, const Setup& setup) {
  if (setup.has_own_step) advice += " Its step is not PyTorch's, and has to heed that option.";
  if (setup.is_restored)
    advice += " Set it in the checkpoint's param_groups too, since loading them overwrites it.";
  return advice;
}

}  // namespace

// "Adam" from "Optimizer.step#Adam.step", and from the names of Lightning's wrappers around it.
std::string Pytorch::optimizer_of(std::string_view step) const {
  constexpr std::string_view kBefore = "Optimizer.step#";
  constexpr std::string_view kAfter = ".step";
  if (!step.starts_with(kBefore) || !step.ends_with(kAfter)) return "";
  step.remove_prefix(kBefore.size());
  step.remove_suffix(kAfter.size());
  for (const std::string_view wrapper : {"Lightning", "Fabric"}) {
    if (step.starts_with(wrapper) && step != wrapper) step.remove_prefix(wrapper.size());
  }
  return std::string(step);
}

// Nothing if there is no option left to set, and no code of its own to rewrite.
std::optional<OptimizerChange> Pytorch::optimizer_change(const Trace& trace,
                                                         const OptimizerUse& use) const {
  const Setup setup = setup_of(trace, use);
  if (setup.fused == OptionState::on || setup.is_differentiable) return {};
  const auto option = [&](std::string_view name) {
    return setup.hides_options ? std::string_view() : name;
  };
  if (can_fuse(trace, setup, use.on_device))
    return OptimizerChange{
        with_shared_conditions(fusing_advice(trace, setup, use.gets_gradients_from_backward),
                               setup),
        true, option("fused=True")};
  if (setup.foreach == OptionState::off && !setup.has_tensor_rate) {
    return OptimizerChange{
        with_shared_conditions(
            fmt::format("{}, if {}there is memory for another copy of its parameters.",
                        setting(setup, "foreach"),
                        setup.is_recorded ? "" : "it is torch.optim's and "),
            setup),
        false, option("foreach=True")};
  }
  if (setup.foreach == OptionState::unknown) return OptimizerChange{};
  if (setup.foreach != OptionState::absent || !setup.has_own_step) return {};
  return OptimizerChange{
      fmt::format("{} has no option for that. Write its step with the torch._foreach_ operators, "
                  "which take lists of tensors.",
                  setup.name)};
}

std::string Pytorch::capture_condition(const Trace& trace, const OptimizerUse& use) const {
  const Setup setup = setup_of(trace, use);
  if (setup.capturable == OptionState::on)
    return fmt::format("A learning rate of {} that changes must be a tensor.", setup.spoken_name());
  if (setup.capturable == OptionState::off) {
    return fmt::format(
        "{} then needs capturable=True, and a tensor for a learning rate that changes.",
        setup.name);
  }
  if (setup.name == "SGD" && !setup.has_own_step)
    return "It would freeze SGD's learning rate: if that changes, leave SGD's step outside.";
  return fmt::format(
      "Leave the step of {} outside it{}.", setup.spoken_name(),
      setup.capturable == OptionState::unknown ? ", unless that can be captured" : "");
}

}  // namespace gapscope::frameworks
