// What analysis needs to know of an operator, whatever its framework calls it.
#pragma once

#include <span>
#include <string_view>

namespace gapscope::frameworks {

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

/// What an operator is for, where a finding goes by that.
enum class OperatorUse {
  other,
  matrix_product,
  convolution,
  /// In one kernel.
  attention,
  recurrence,
  softmax,
  exponential,
  dropout,
  concatenation,
  padding,
  /// Reads only the rows that it returns.
  lookup,
  /// Writes a whole table for the few rows that were looked up.
  dense_lookup_gradient,
  /// Returns a copy of its first argument, changed in a part or not at all.
  changed_copy,
  /// Reads nothing but a shape.
  fill,
  /// Pooling, resampling and batch statistics, which are vectorized only over channels that lie
  /// side by side.
  spatial,
  /// What clipping gradients or setting them to zero consists of, apart from `fill`.
  norm_or_scale,
};

/// What it costs compiled code on a CPU to keep the signs of an operator's result as booleans.
struct MaskCost {
  double ns_per_element = 0;
  double most_times_the_operator = 0;
};

struct OperatorTraits {
  OperatorClass type{};
  /// Where `type` is `none`: the class of an eagerly dispatched function of that name.
  OperatorClass dispatched_type{};
  OperatorUse use{};
  /// A product that `product_cost` counts, so that those inside it must not be.
  bool has_formula = false;
  /// Inside a view or a cast, it shows that they did copy.
  bool copies_elements = false;
  /// A node of the backward pass that stores a gradient in its parameter, rather than return it.
  bool stores_gradient = false;
  bool draws_random_numbers = false;
  /// Inside an optimizer's step, it shows that all parameters are updated in one kernel.
  bool is_fused_update = false;
  /// Likewise, in one operator for each term of the update.
  bool is_batched_update = false;
  /// Another operator does the same to a whole list of tensors.
  bool has_list_form = false;
  /// In the backward pass, it needs no more of a forward result than its signs.
  bool reads_only_signs = false;
  /// Set if a compiler keeps a mask of its result where nothing reads more than the signs.
  const MaskCost* mask_cost = nullptr;
};

struct OperatorNames {
  OperatorClass type;
  std::string_view names;  // each between spaces
};

/// `none` if the table lacks the name.
OperatorClass class_in(std::span<const OperatorNames> table, std::string_view name);

/// Sets `dispatched_type`, if the table has a function of that name.
void note_dispatched_type(std::span<const OperatorNames> table, std::string_view name,
                          OperatorTraits& traits);

}  // namespace gapscope::frameworks
