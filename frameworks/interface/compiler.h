#pragma once

#include <string_view>

namespace gapscope::frameworks {

/// What a framework's compiler costs and asks for. docs/findings.md states the prices.
struct Compiler {
  /// False where all code is compiled anyway.
  bool has_eager_code = true;
  /// Whether it may compile again without tracing again, which only samples then show.
  bool recompiles_without_tracing = false;

  /// What the reason of a graph break holds if the function was only compiled too often.
  std::string_view recompile_limit_reason;

  /// What a call of compiled code costs the host, in eager operators on tiny tensors. The defaults
  /// are the dearest known, PyTorch's: guards and wrappers in Python, and with gradients an
  /// autograd function in either direction too.
  double call_cost = 10;
  double call_cost_with_gradients = 40;

  // Sentences that follow the advice to compile. Without the first, none is said.
  std::string_view conditions;
  /// What to do in place of unrolling a long loop, as the end of a sentence.
  std::string_view long_loop_remedy;
  std::string_view random_numbers_warning;
  /// Set if a step with too many launches is cured by compiling it, and not by capturing a graph.
  std::string_view whole_step_conditions;
};

/// The conditions of any compiler that traces Python once and has no guards.
constexpr std::string_view kTracedOnce =
    "Its Python then runs only once: pass in NumPy's random draws and all else that changes, and "
    "leave side effects outside.";

}  // namespace gapscope::frameworks
