// What the trace shows of PyTorch's optimizers, and so which options advice may name.
#pragma once

#include "analyzers/findings/context.h"

namespace gapscope::analyzers {

/// An argument of an optimizer's constructor.
enum class OptionState { unknown, absent, off, on };

enum class ParameterLayout { unknown, dense, other };

/// All optimizers of one class.
struct OptimizerUse {
  /// Empty if the trace does not name the class.
  std::string name;
  /// The eager operators of its steps.
  Selection operations;
  /// Those of the steps that use no fused kernel.
  Selection unfused;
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

/// Those that run eagerly in the sampled steps.
std::vector<OptimizerUse> optimizers_of(const FindingContext& context);

}  // namespace gapscope::analyzers
