// Where the boxes of a flame graph go and what they say, for the HTML page and the viewer alike.
//
// A framework's stacks are mostly frames that only pass a call on. A run of those is one box, so
// that the user's code and the places where the time divides fit on a screen.
#pragma once

#include <string>
#include <vector>

#include "analyzers/results/call_tree.h"

namespace gapscope::render {

struct FlameBox {
  /// Positions in the tree, the outermost first. The last names the box; the rest are folded.
  std::vector<uint32_t> nodes;
  /// The position of the box above, which comes before this one. The root is its own caller.
  size_t caller = 0;
  int depth = 0;
  /// From the graph's left edge.
  int64_t start_ns = 0;
  int64_t total_ns = 0;
};

struct FlameLimits {
  /// Of the whole run.
  double least_share = 0.002;
  size_t most_boxes = 800;
  int most_rows = 100;
};

/// The root first, and then the widest. Empty if the tree has no time.
std::vector<FlameBox> lay_out_flame(const analyzers::CallTree& tree,
                                    const FlameLimits& limits = {});

/// Raw text, as is that of `flame_details`.
std::string flame_label(const analyzers::CallTree& tree, const FlameBox& box);

/// The lines of a tooltip: the time, the place, and at most `most_folded` of the folded frames.
std::vector<std::string> flame_details(const analyzers::CallTree& tree, const FlameBox& box,
                                       int64_t whole_ns, size_t most_folded);

/// Whose code it is, in the reader's words.
std::string_view flame_owner(Owner owner);

}  // namespace gapscope::render
