#include "viewer/model/flame_view.h"

#include "base/numbers.h"

namespace gapscope::viewer {

FlameView FlameView::of(const render::Document& document) {
  // Finer than on a page, since a click enlarges a box.
  constexpr render::FlameLimits kLimits{
      .least_share = 1e-5, .most_boxes = 20'000, .most_rows = 400};
  for (const render::Section& section : document.sections) {
    if (!section.flame.nodes.empty())
      return {section.flame, render::lay_out_flame(section.flame, kLimits)};
  }
  return {};
}

std::optional<FlameView::Extent> FlameView::extent_of(const render::FlameBox& box) const {
  const render::FlameBox& view = boxes[zoomed];
  const int64_t left_ns = std::max<int64_t>(0, box.start_ns - view.start_ns);
  const int64_t right_ns = std::min(view.total_ns, box.start_ns + box.total_ns - view.start_ns);
  if (right_ns <= left_ns) return std::nullopt;
  return Extent{ratio(left_ns, view.total_ns), ratio(right_ns, view.total_ns)};
}

}  // namespace gapscope::viewer
