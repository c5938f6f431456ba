#pragma once

#include <string_view>

namespace gapscope::frameworks {

/// A setting that slows a program in order to find its faults.
struct DebuggingSwitch {
  enum class Effect { runs_checks, disables_compiling, blocks_launches };

  /// As the trace names it.
  std::string_view setting;
  /// What is on, as the subject of a sentence.
  std::string_view title;
  std::string_view evidence;
  std::string_view advice;
  Effect effect = Effect::runs_checks;
  /// Whether a Python or native function, or an operator of the backward pass, runs only for its
  /// sake.
  bool (*runs)(std::string_view file, std::string_view function) = nullptr;
};

}  // namespace gapscope::frameworks
