#pragma once

#include <string>
#include <vector>

#include "trace/model/trace.h"

namespace gapscope::frameworks {

/// What the trace shows of all optimizers of one class.
struct OptimizerUse {
  /// Empty if the trace does not name the class.
  std::string name;
  /// A probe's events, with how each was set up in their attributes. Imported traces have none.
  std::vector<Event> options;
  /// Each of its steps that has no fused kernel has batched operators.
  bool is_batched = false;
  /// Whether backward passes fill its parameters' gradients; otherwise the program does.
  bool gets_gradients_from_backward = false;
  bool on_device = false;
};

struct OptimizerChange {
  /// Where empty, the usual advice serves.
  std::string advice;
  /// Otherwise it only batches the operators.
  bool fuses = false;
  /// The remedy, if the advice is just to set that option.
  std::string_view option;
};

}  // namespace gapscope::frameworks
