// A report's flame graph, and how far it is zoomed.
#pragma once

#include <optional>

#include "render/document/document.h"
#include "render/document/flame.h"

namespace gapscope::viewer {

struct FlameView {
  /// As shares of the view's width.
  struct Extent {
    double left = 0;
    double right = 1;
  };

  /// Of the first section that has one; with none, there are no boxes.
  static FlameView of(const render::Document& document);

  /// The callers of the zoomed box fill the width, as it does. None for a box beside them.
  [[nodiscard]] std::optional<Extent> extent_of(const render::FlameBox& box) const;

  analyzers::CallTree tree;
  std::vector<render::FlameBox> boxes;
  /// The position of the box that fills the width.
  size_t zoomed = 0;
};

}  // namespace gapscope::viewer
