#include "analyzers/findings/conditions.h"

#include <fmt/format.h>

#include "analyzers/findings/finders.h"
#include "analyzers/findings/optimizers.h"
#include "base/strings.h"

namespace gapscope::analyzers {
namespace {

/// A loop of so many operators a step, unrolled, takes minutes to compile.
constexpr double kMostUnrolled = 500;
constexpr int32_t kLeastRounds = 8;
constexpr std::string_view kTracedOnce =
    "Its Python then runs only once: pass in NumPy's random draws and all else that changes, and "
    "leave side effects outside.";

bool has_long_loop(const FindingContext& context, const Selection& selection) {
  std::map<uint32_t, double> in_step;
  return std::ranges::any_of(selection, [&](OperationIndex index) {
    const Operation& op = context.ops[index];
    return op.phase == Phase::forward && op.repeats >= kLeastRounds &&
           ++in_step[op.step] > kMostUnrolled;
  });
}

bool draws_random_numbers(const FindingContext& context, const Selection& selection) {
  return std::ranges::any_of(selection, [&](OperationIndex index) {
    const std::string_view name = context.trace.name(context.ops[index].label);
    return starts_with_any(name, {"aten::rand", "aten::normal", "aten::uniform", "aten::bernoulli",
                                  "aten::multinomial", "aten::exponential"}) ||
           contains(name, "dropout");
  });
}

bool waits_for_device(const FindingContext& context) {
  return std::ranges::any_of(context.rank.blocking, [&](const BlockingCall& blocked) {
    return !blocked.queue_was_full &&
           context.what_if.range().holds(context.rank.timeline[blocked.call].start_ns);
  });
}

std::string condition_on(const OptimizerUse& use) {
  if (use.capturable == OptionState::on)
    return fmt::format("A learning rate of {} that changes must be a tensor.", use.spoken_name());
  if (use.capturable == OptionState::off) {
    return fmt::format(
        "{} then needs capturable=True, and a tensor for a learning rate that changes.", use.name);
  }
  if (use.name == "SGD" && !use.has_own_step)
    return "It would freeze SGD's learning rate: if that changes, leave SGD's step outside.";
  return fmt::format("Leave the step of {} outside it{}.", use.spoken_name(),
                     use.capturable == OptionState::unknown ? ", unless that can be captured" : "");
}

}  // namespace

std::string conditions_of_compiling(const FindingContext& context, const Selection& selection) {
  const bool is_pytorch = context.advised == Framework::pytorch;
  if (!is_pytorch && context.advised != Framework::jax && context.advised != Framework::tensorflow)
    return "";
  std::string text(is_pytorch ? "Pass numbers that change as tensors, or they may recompile it."
                              : kTracedOnce);
  if (has_long_loop(context, selection)) {
    text += fmt::format(" A Python loop this long is unrolled, and may compile for minutes: {}.",
                        is_pytorch ? "compile a few rounds of it, and call that in the loop"
                        : context.advised == Framework::jax ? "write it with jax.lax.scan"
                                                            : "write it over tf.range");
  }
  if (is_pytorch && draws_random_numbers(context, selection))
    text += " Compiled code draws other random numbers from the same seed.";
  return text;
}

std::string conditions_of_capturing(const FindingContext& context) {
  if (context.advised == Framework::jax || context.advised == Framework::tensorflow)
    return std::string(kTracedOnce);
  std::string text = fmt::format(
      "A capture replays no host code and reads fixed addresses, so copy each new input there{}.",
      waits_for_device(context) ? ", and leave outside it the calls that wait for the GPU" : "");
  if (context.advised != Framework::pytorch) return text;
  for (const OptimizerUse& use : optimizers_of(context)) text.append(" ").append(condition_on(use));
  return text;
}

}  // namespace gapscope::analyzers
