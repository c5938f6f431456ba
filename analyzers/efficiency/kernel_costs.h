// The FLOPs and bytes of the sampled operations, from their shapes.
//
// An operation's products are the outermost operators inside it that have a formula, so that a
// composite one is counted by what it runs:
//
//   [ linear [t] [addmm [copy]] ]     one product, addmm
//   [ attention [bmm] [softmax] [bmm] ]     two products, and a rest that is bound by memory
//
// A call of a compiled program brings its counts along in its attributes.
#pragma once

#include <optional>
#include <vector>

#include "analyzers/efficiency/roofline.h"
#include "frameworks/interface/product.h"

namespace gapscope::analyzers {

struct Product {
  EventIndex event = kNoEvent;
  /// Nothing without shapes.
  std::optional<frameworks::ProductCost> cost;
  /// On a CPU, the median of those like it.
  int64_t ns = 0;
  /// On a GPU: its longest kernel, and what that computes with.
  LabelId kernel{};
  frameworks::Arithmetic arithmetic{};
};

struct OperationCost {
  std::vector<Product> products;
  /// Of its arguments and results; 0 without shapes.
  double bytes = 0;

  [[nodiscard]] double product_flops() const;
  [[nodiscard]] int64_t product_ns() const;
};

/// Whether it uploads or downloads, which the device's memory does not bound.
bool crosses_bus(const Rank& rank, const Operation& op);

struct KernelCosts {
  KernelCosts(const Rank& rank, const Operations& operations);

  /// At the peak or at full bandwidth, whichever is slower; 0 if that is not known.
  [[nodiscard]] double least_ns(const Product& product) const;

  Roofline roofline;
  /// One for each operation.
  std::vector<OperationCost> all;
};

}  // namespace gapscope::analyzers
