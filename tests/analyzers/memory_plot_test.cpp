#include <gmock/gmock.h>

#include "render/document/document.h"
#include "trace/model/trace.h"

namespace gapscope::render {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string page_with(MemoryPlot plot) {
  return to_html({.sections = {{.memory_plots = {std::move(plot)}}}});
}

/// Over 960 ns and up to 900 B, so that x is 70 + ns, and y is 190 - 0.18 * bytes.
MemoryPlot two_readings(int64_t limit_bytes) {
  return {"GPU <0>",
          {{"<tensors>", "<reserved>", {{0, 100, 100, 500, 800}, {600, 960, 400, 700, 900}}}},
          limit_bytes};
}

TEST(MemoryPlot, AGapKeepsTheLevelsThatBothNeighboursShare) {
  EXPECT_THAT(page_with(two_readings(0)),
              AllOf(HasSubstr("M70.0 100.0V100.0H170.0V100.0H670.0V64.0H1030.0"
                              "V118.0H670.0V118.0H170.0V172.0H70.0Z"),
                    HasSubstr("M70.0 46.0V46.0H170.0V46.0H670.0V28.0H1030.0\""),
                    HasSubstr(">800 B<"), HasSubstr(">900 ns<"), Not(HasSubstr("limit"))));
}

TEST(MemoryPlot, NamesStayText) {
  EXPECT_THAT(page_with(two_readings(0)),
              AllOf(HasSubstr("&#60;tensors&#62;"), HasSubstr("&#60;reserved&#62;"),
                    Not(HasSubstr("<tensors")), Not(HasSubstr("<reserved")), Not(HasSubstr("<0"))));
}

TEST(MemoryPlot, TheLimitIsDrawnOnlyIfItIsNear) {
  EXPECT_THAT(page_with(two_readings(2000)),
              AllOf(HasSubstr("M70 46.0H1030"), HasSubstr("limit, 2.00 kB<")));
  EXPECT_THAT(page_with(two_readings(50'000)),
              AllOf(HasSubstr("50.0 kB, is far above"), HasSubstr("V64.0H1030.0")));
}

TEST(MemoryPlot, AnyExtentCanBeDrawn) {
  EXPECT_THAT(page_with({"", {{"none", "", {}}, {"zero", "", {{5, 9, 0, 0, 0}}}}}),
              Not(HasSubstr("<svg")));
  EXPECT_THAT(page_with({"", {{"moment", "", {{5, 5, 1, 1, 0}}}}}), HasSubstr("V100.0H1030.0"));
  constexpr int64_t kMost = kMemoryLimitBytes - 1;
  EXPECT_LT(page_with({"", {{"", "", {{1 - kTimeLimitNs, kTimeLimitNs - 1, 0, kMost, 0}}}}}).size(),
            10'000);
}

}  // namespace
}  // namespace gapscope::render
