#include "base/text.h"
#include "render/document/palette.h"
#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

ImU32 flame_colour(Owner owner) { return rgb(render::colour_of(owner), render::opacity_of(owner)); }

void draw_flame_key(const Theme& theme) {
  for (const Owner owner :
       {Owner::user, Owner::framework, Owner::library, Owner::standard_library}) {
    fill(reserve({theme.px(12), theme.small->FontSize}), flame_colour(owner));
    ImGui::SameLine(0, theme.px(4));
    label(render::flame_owner(owner), theme.small, kFaintInk);
    ImGui::SameLine(0, theme.px(14));
  }
  label("Click a box to zoom in, and one above it to zoom out.", theme.small, kFaintInk);
}

void draw_flame_tooltip(Ui& ui, const FlameView& flame, const render::FlameBox& box) {
  constexpr size_t kMostFolded = 24;
  std::vector<std::string> lines =
      render::flame_details(flame.tree, box, flame.boxes.front().total_ns, kMostFolded);
  for (std::string& line : lines) line = printable(line);
  tooltip(ui, printable(render::flame_label(flame.tree, box)), lines);
}

}  // namespace

void draw_flame(Ui& ui, FlameView& flame) {
  const Theme& theme = ui.theme;
  draw_flame_key(theme);
  const float row_px = theme.px(20);
  // The height stays while zooming, so that the box that was clicked stays under the pointer.
  const int rows = std::ranges::max_element(flame.boxes, {}, &render::FlameBox::depth)->depth + 1;
  const bool is_clicked = ImGui::InvisibleButton(
      "flame",
      {std::max(1.0F, ImGui::GetContentRegionAvail().x), row_px * static_cast<float>(rows)});
  const bool is_hovered = ImGui::IsItemHovered();
  const Box whole = last_item_box();
  ui.landmarks["flame"] = whole;
  const auto x_of = [&](double share) {
    return std::floor(whole.left + whole.width() * static_cast<float>(share));
  };
  std::optional<size_t> pointed;
  for (size_t i = 0; i < flame.boxes.size(); ++i) {
    const render::FlameBox& each = flame.boxes[i];
    const std::optional<FlameView::Extent> extent = flame.extent_of(each);
    if (!extent) continue;
    const float top = whole.top + row_px * static_cast<float>(each.depth);
    const Box box{x_of(extent->left), top, x_of(extent->right) - 1, top + row_px - 1};
    if (box.width() < 1 || !ImGui::IsRectVisible(box.top_left(), box.bottom_right())) continue;
    const Owner owner = flame.tree.nodes[each.nodes.back()].owner;
    fill(box, flame_colour(owner));
    if (box.width() > theme.px(20)) {
      draw_text({box.left + theme.px(4), box.top, box.right - theme.px(2), box.bottom},
                owner == Owner::user ? theme.bold : theme.regular, kInk,
                printable(render::flame_label(flame.tree, each)));
    }
    if (is_hovered && box.holds(ImGui::GetIO().MousePos)) pointed = i;
    if (pointed == i || (i > 0 && i == flame.zoomed))
      ImGui::GetWindowDrawList()->AddRect(box.top_left(), box.bottom_right(), kAccent);
  }
  if (!pointed) return;
  ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
  draw_flame_tooltip(ui, flame, flame.boxes[*pointed]);
  if (is_clicked) flame.zoomed = *pointed;
}

}  // namespace gapscope::viewer
