#pragma once

#include <string>
#include <string_view>

#include "frameworks/interface/finding_kind.h"

namespace gapscope::frameworks {

/// What a finder saw that calls for other advice than its kind's usual one.
enum class Situation {
  usual,
  /// The code does nothing but hand values to Python.
  only_reads,
  /// The rounds of a loop work on tensors of different shapes.
  over_parameters,
  /// What is traced again is a library's function, under a call that the user has not compiled.
  traced_by_library,
  /// Its backward pass returns the gradients, and does not store them in parameters.
  returns_gradients,
  /// All its tensors have one known type, whose name stands for `{}` in the advice.
  known_type,
  /// It works on whole arrays already.
  vectorized,
  upload,
  download,
  /// The data may come from the framework's own loader, which does not pin it or is not known to.
  beside_loader,
  beside_pinning_loader,
  /// It was compiled again without being traced again.
  not_traced,
  /// The device's tensor cores gain only on 16-bit numbers.
  needs_half,
  /// Other operators read the result as it grows.
  read_meanwhile,
  /// It runs in the framework's own attention module.
  in_attention_module,
  /// It runs in a library of pretrained models.
  in_model_library,
  /// It runs under that library's own training loop.
  in_library_trainer,
};

/// What to do about a finding, in one framework's terms. The text states what it needs to be safe.
struct Advice {
  FindingKind kind;
  std::string_view text;
  Situation situation = Situation::usual;
};

/// Advice that depends on how the program is set up.
struct TailoredAdvice {
  std::string advice;
  /// The remedy, if the advice is just to set that option.
  std::string_view option;
};

}  // namespace gapscope::frameworks
