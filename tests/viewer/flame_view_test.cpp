#include "viewer/model/flame_view.h"

#include <gtest/gtest.h>

namespace gapscope::test {
namespace {

TEST(FlameView, AZoomedBoxAndItsCallersFillTheWidth) {
  render::Document document;
  document.sections.resize(2);
  EXPECT_TRUE(viewer::FlameView::of(document).boxes.empty());
  document.sections.back().flame.nodes = {{},
                                          {0, "wide", "a.py", 1, Owner::user, 60},
                                          {0, "narrow", "a.py", 2, Owner::user, 30},
                                          {2, "inner", "a.py", 3, Owner::user, 10}};
  viewer::FlameView flame = viewer::FlameView::of(document);
  ASSERT_EQ(flame.boxes.size(), 4);
  EXPECT_DOUBLE_EQ(flame.extent_of(flame.boxes[3]).value().left, 0.6);
  flame.zoomed = 2;
  EXPECT_DOUBLE_EQ(flame.extent_of(flame.boxes[0]).value().right, 1);
  EXPECT_FALSE(flame.extent_of(flame.boxes[1]).has_value());
  EXPECT_DOUBLE_EQ(flame.extent_of(flame.boxes[3]).value().left, 0);
  EXPECT_DOUBLE_EQ(flame.extent_of(flame.boxes[3]).value().right, 0.25);
}

}  // namespace
}  // namespace gapscope::test
