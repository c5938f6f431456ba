#include "analyzers/findings/shared/conditions.h"

#include <fmt/format.h>
#include <map>

#include "analyzers/findings/shared/optimizers.h"

namespace gapscope::analyzers {
namespace {

/// A loop of so many operators a step, unrolled, takes minutes to compile.
constexpr double kMostUnrolled = 500;
constexpr int32_t kLeastRounds = 8;

bool has_long_loop(const FindingContext& context, const OperationIndices& selected) {
  std::map<uint32_t, double> in_step;
  return std::ranges::any_of(selected, [&](OperationIndex index) {
    const Operation& op = context.ops[index];
    return op.phase == Phase::forward && op.repeats >= kLeastRounds &&
           ++in_step[op.step] > kMostUnrolled;
  });
}

bool draws_random_numbers(const FindingContext& context, const OperationIndices& selected) {
  return std::ranges::any_of(selected, [&](OperationIndex index) {
    return context.ops[index].traits.draws_random_numbers;
  });
}

bool waits_for_device(const FindingContext& context) {
  return std::ranges::any_of(context.rank.blocking, [&](const BlockingCall& blocked) {
    return !blocked.queue_was_full &&
           context.what_if.range().holds(context.rank.timeline[blocked.call].start_ns);
  });
}

}  // namespace

std::string conditions_of_compiling(const FindingContext& context,
                                    const OperationIndices& selected) {
  const frameworks::Compiler compiler = context.framework_for_advice.compiler();
  std::string text(compiler.conditions);
  if (text.empty()) return text;
  if (!compiler.long_loop_remedy.empty() && has_long_loop(context, selected)) {
    text += fmt::format(" A Python loop this long is unrolled, and may compile for minutes: {}.",
                        compiler.long_loop_remedy);
  }
  if (!compiler.random_numbers_warning.empty() && draws_random_numbers(context, selected))
    text.append(" ").append(compiler.random_numbers_warning);
  return text;
}

std::string conditions_of_capturing(const FindingContext& context) {
  const frameworks::Framework& framework = context.framework_for_advice;
  const std::string_view of_compiling = framework.compiler().whole_step_conditions;
  if (!of_compiling.empty()) return std::string(of_compiling);
  std::string text = fmt::format(
      "A capture replays no host code and reads fixed addresses, so copy each new input there{}.",
      waits_for_device(context) ? ", and leave outside it the calls that wait for the GPU" : "");
  for (const EagerOptimizer& optimizer : optimizers_of(context)) {
    const std::string condition = framework.capture_condition(context.trace, optimizer.use);
    if (!condition.empty()) text.append(" ").append(condition);
  }
  return text;
}

}  // namespace gapscope::analyzers
