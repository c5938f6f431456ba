// Translates the names of tensor operators into what they do with memory.
#pragma once

#include <string_view>

namespace gapscope::inline trace {

enum class OperatorClass {
  /// Not named like a tensor operator: a node of the backward pass, or a dispatched function.
  none,
  /// Returns its input's memory, unless it is seen to copy.
  view,
  allocation,
  /// Its time is that of moving its arguments through memory.
  pointwise,
  /// Pointwise, with arithmetic that may outweigh the memory traffic.
  costly_pointwise,
  /// Reduces or normalizes along an axis.
  reduction,
  /// Changes a tensor's type or device, if it is seen to copy.
  cast,
  /// Picks or joins elements; a compiler generates the code itself.
  indexing,
  /// Matrix products, convolutions and attention, which a compiler leaves to libraries.
  product,
  /// Works on a whole list of tensors at once.
  batched,
  /// Hands a value to Python.
  read,
  /// Takes in an array or a list from Python.
  intake,
  other,
};

OperatorClass operator_class(std::string_view name);

/// The class of an eagerly dispatched function, which goes by its NumPy, XLA or TensorFlow name.
OperatorClass dispatch_class(std::string_view name);

/// Whether an operator inside a view or a cast shows that it did copy.
bool copies_elements(std::string_view name);

/// Whether a node of the backward pass stores a gradient in its parameter. The engine's own event
/// around it does not tell: that is there too if the gradient is only returned.
bool stores_gradient(std::string_view name);

}  // namespace gapscope::inline trace
