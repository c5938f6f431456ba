#include "viewer/ui/memory_painter.h"

#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::viewer {
namespace {

constexpr ImU32 kHeldColour = rgb(0x9fb0c3);
constexpr ImU32 kPassingColour = rgb(0xd3dce6);

}  // namespace

void paint_memory(const Theme& theme, const MemoryRow& row, const Viewport& view, const Box& box) {
  const float line_px = theme.px(1);
  const auto x_of = [&](int64_t ns) {
    return box.left + static_cast<float>(std::floor(std::clamp(view.x_of(ns), 0.0, view.width_px)));
  };
  const auto y_of = [&](int64_t bytes) {
    return box.bottom -
           std::ceil(box.height() * static_cast<float>(ratio(bytes, row.highest_bytes())));
  };
  const auto fill_each = [&](int64_t MemoryStretch::*bytes, float height_px, ImU32 colour) {
    for (const MemoryStretch& stretch : row.within(view.time)) {
      const float left = x_of(stretch.at.start_ns);
      const float top = y_of(stretch.*bytes);
      fill({left, top, std::max(x_of(stretch.at.end_ns), left + 1),
            std::min(top + height_px, box.bottom)},
           colour);
    }
  };
  // One layer after the other, so that no stretch hides another in the same pixel.
  fill_each(&MemoryStretch::most_bytes, box.height(), kPassingColour);
  fill_each(&MemoryStretch::least_bytes, box.height(), kHeldColour);
  fill_each(&MemoryStretch::outer_bytes, line_px, kFaintInk);

  const MemoryLog& log = row.log();
  if (view.time.holds(log.peak_ns) && !row.within({log.peak_ns, log.peak_ns + 1}).empty()) {
    const float top = y_of(std::min(log.peak_bytes, row.highest_bytes()));
    ImGui::GetWindowDrawList()->AddCircleFilled({x_of(log.peak_ns), top}, theme.px(3), kInk);
  }
  if (log.failure && view.time.holds(log.failure->time_ns)) {
    const float x = x_of(log.failure->time_ns);
    fill({x - line_px, box.top, x + line_px, box.bottom}, kAlarm);
  }
  draw_text({box.left + theme.px(4), box.top, box.right, box.top + theme.px(19)}, theme.small, kInk,
            byte_size(row.highest_bytes()));
}

}  // namespace gapscope::viewer
