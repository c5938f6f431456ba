#include "render/document/html_flame.h"

#include <fmt/format.h>

#include <set>

#include "base/numbers.h"
#include "render/document/flame.h"
#include "render/document/html_text.h"
#include "render/document/palette.h"

namespace gapscope::render {
namespace {

constexpr int kFlameRowPx = 20;
constexpr size_t kMostFoldedInTitle = 60;

std::string flame_background(Owner owner) {
  return fmt::format("background:#{:06x}{:02x}", colour_of(owner), opacity_of(owner));
}

}  // namespace

// Elements and not SVG: the browser then cuts each name to its box, at any width of the page.
std::string html_flame(const analyzers::CallTree& tree) {
  const std::vector<FlameBox> boxes = lay_out_flame(tree);
  if (boxes.empty()) return "";
  const int64_t whole_ns = boxes.front().total_ns;
  std::set<Owner> owners;
  int rows = 0;
  std::string drawn;
  for (const FlameBox& box : boxes) {
    const Owner owner = tree.nodes[box.nodes.back()].owner;
    if (box.depth > 0) owners.insert(owner);
    rows = std::max(rows, box.depth + 1);
    const std::string name = html_text(flame_label(tree, box));
    std::string title = name;
    for (const std::string& line : flame_details(tree, box, whole_ns, kMostFoldedInTitle))
      title.append("&#10;").append(html_text(line));
    drawn += fmt::format(
        "<div{} style=\"left:{:.2f}%;width:{:.2f}%;top:{}px;{}\" title=\"{}\">{}</div>\n",
        owner == Owner::user ? " class=\"own\"" : "", 100 * ratio(box.start_ns, whole_ns),
        100 * ratio(box.total_ns, whole_ns), box.depth * kFlameRowPx, flame_background(owner),
        title, name);
  }
  std::string key;
  for (const Owner owner : owners) {
    key += fmt::format(R"( <span><i style="{}"></i>{}</span>)", flame_background(owner),
                       flame_owner(owner));
  }
  return fmt::format(
      "<figure><div class=\"flame\" style=\"height:{}px\">\n{}</div>"
      "<p class=\"legend\">Each function is under its caller, as wide as its time.{}</p>"
      "</figure>\n",
      rows * kFlameRowPx, drawn, key);
}

}  // namespace gapscope::render
