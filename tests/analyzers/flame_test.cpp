#include "render/document/flame.h"

#include <gmock/gmock.h>

#include "render/document/document.h"

namespace gapscope::test {
namespace {

using analyzers::CallTree;
using testing::HasSubstr;
using testing::Not;

uint32_t add_call(CallTree& tree, uint32_t caller, const std::string& function, Owner owner,
                  int64_t self_ns) {
  if (tree.nodes.empty()) tree.nodes.emplace_back();
  tree.nodes.push_back({caller, function, "folder/file.py", 7, owner, self_ns});
  return static_cast<uint32_t>(tree.nodes.size() - 1);
}

/// The user's `main`, 80 frames of a library, and two callees that divide the time.
CallTree deep_tree() {
  CallTree tree;
  uint32_t last = add_call(tree, 0, "main", Owner::user, 0);
  for (int i = 0; i < 80; ++i)
    last = add_call(tree, last, "pass" + std::to_string(i), Owner::library, 1);
  add_call(tree, last, "forward", Owner::user, 4'000);
  add_call(tree, last, "backward", Owner::framework, 6'000);
  return tree;
}

std::vector<std::string> flame_labels(const CallTree& tree) {
  std::vector<std::string> labels;
  for (const render::FlameBox& box : render::lay_out_flame(tree))
    labels.push_back(render::flame_label(tree, box));
  return labels;
}

std::string flame_page(const CallTree& tree) {
  render::Document document;
  document.sections.emplace_back().flame = tree;
  return render::to_html(document);
}

TEST(Flame, FoldsTheFramesThatOnlyPassACallOn) {
  const CallTree tree = deep_tree();
  ASSERT_THAT(
      flame_labels(tree),
      testing::ElementsAre("the whole run", "main", "pass79 (+79 folded)", "backward", "forward"));
  const render::FlameBox forward = render::lay_out_flame(tree).back();
  EXPECT_EQ(forward.depth, 3);
  EXPECT_EQ(forward.start_ns, 6'000);
  EXPECT_EQ(forward.total_ns, 4'000);
  EXPECT_THAT(flame_page(tree), HasSubstr("&#10;  pass3  file.py:7"));
}

TEST(Flame, NeverFoldsOrHidesTheUsersCode) {
  CallTree tree;
  const uint32_t outer = add_call(tree, 0, "outer", Owner::library, 0);
  add_call(tree, outer, "callback", Owner::user, 10);
  const uint32_t inner = add_call(tree, outer, "inner", Owner::library, 0);
  add_call(tree, add_call(tree, inner, "a", Owner::user, 0), "b", Owner::user, 990);
  EXPECT_THAT(flame_labels(tree),
              testing::ElementsAre("the whole run", "inner (+1 folded)", "a", "b", "callback"));
}

TEST(Flame, IsBoundedAndEachBoxLiesUnderItsCaller) {
  CallTree tree;
  for (int branch = 0; branch < 100; ++branch) {
    uint32_t last = 0;
    for (int depth = 0; depth < 150; ++depth) last = add_call(tree, last, "f", Owner::user, 5);
  }
  const std::vector<render::FlameBox> boxes = render::lay_out_flame(tree);
  EXPECT_EQ(boxes.size(), render::FlameLimits().most_boxes);
  for (const render::FlameBox& box : boxes) {
    const render::FlameBox& caller = boxes[box.caller];
    EXPECT_GE(box.start_ns, caller.start_ns);
    EXPECT_LE(box.start_ns + box.total_ns, caller.start_ns + caller.total_ns);
  }
}

TEST(Flame, NamesCannotBecomeMarkup) {
  CallTree tree;
  add_call(tree, add_call(tree, 0, "\"><script>", Owner::library, 0), "<img>", Owner::library, 9);
  tree.nodes.back().file = "<iframe>";
  const std::string page = flame_page(tree);
  EXPECT_THAT(page, HasSubstr("&#34;&#62;&#60;script&#62;"));
  for (const char* markup : {"<script", "<img", "<iframe"})
    EXPECT_THAT(page, Not(HasSubstr(markup)));
}

TEST(Flame, ATreeWithNoTimeDrawsNothing) {
  CallTree tree;
  EXPECT_THAT(flame_page(tree), Not(HasSubstr("<figure")));
  add_call(tree, 0, "main", Owner::user, 0);
  EXPECT_THAT(flame_page(tree), Not(HasSubstr("<figure")));
}

}  // namespace
}  // namespace gapscope::test
