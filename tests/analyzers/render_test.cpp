#include "render/render.h"

#include <gmock/gmock.h>

#include <set>

#include "analyzers/analyze.h"
#include "base/quantities.h"
#include "render/sections/sections.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Report report_with_awkward_names() {
  constexpr std::string_view kName = "<b>x</b>|`\x1b[2J";
  Scene s;
  s.one_step(0, 1000);
  const FrameId frame = s.trace.frames.intern(
      {s.trace.strings.intern("/src/a_b.py"), {}, 4, Owner::user, s.trace.strings.intern(kName)});
  s.op(kName, 0, 1000).stack = s.trace.push_frame({}, frame);
  s.trace.capture.warn("see [this](https://example.com) <i>");
  return analyze(s.trace);
}

TEST(Render, NamesStayText) {
  const Report report = report_with_awkward_names();
  const auto harmless = Not(HasSubstr("\x1b"));
  EXPECT_THAT(render::render(report, Format::text, ""),
              AllOf(harmless, HasSubstr("<b>x</b>|`\\x1b[2J")));
  EXPECT_THAT(render::render(report, Format::json, ""), AllOf(harmless, HasSubstr("\\u001b[2J")));
  EXPECT_THAT(
      render::render(report, Format::html, "<i>"),
      AllOf(harmless, Not(HasSubstr("<b>x")), Not(HasSubstr("<i>")), HasSubstr("&#60;b&#62;x")));
  EXPECT_THAT(render::render(report, Format::markdown, ""),
              AllOf(harmless, HasSubstr("`` <b>x</b>\\|`\\x1b[2J ``"),
                    HasSubstr(R"(\[this\](https\://example.com) \<i\>)")));
}

TEST(Render, TextQuotesTheLineAndColoursOnlyOnRequest) {
  const Report report = report_with_awkward_names();
  EXPECT_THAT(render::render(report, Format::text, ""),
              AllOf(HasSubstr("1 step, 1.00 ms. Compute-bound"), HasSubstr("a_b.py:4")));
  EXPECT_THAT(render::render(report, Format::text, "", true), HasSubstr("\x1b[38;5;"));
}

TEST(Render, AnEmptyTraceSaysSo) {
  EXPECT_THAT(render::render(analyze(Trace()), Format::text, ""),
              HasSubstr("Nothing was recorded"));
}

TEST(Render, NoSectionOverwritesAnothersKey) {
  const Report report = report_with_awkward_names();
  std::set<std::string> keys = {"schema", "verdict"};
  for (const ReportSection* section : kReportSections) {
    const Json json = section->json(ReportContext(report));
    for (const auto& entry : json.items())
      EXPECT_TRUE(keys.insert(entry.key()).second) << entry.key();
  }
}

TEST(Render, Quantities) {
  EXPECT_THAT(
      (std::array{duration(768), duration(999'600), duration(4'100'000), duration(146'934'000)}),
      testing::ElementsAre("768 ns", "1.00 ms", "4.10 ms", "147 ms"));
  EXPECT_THAT(
      (std::array{percent(0), percent(0.0004), percent(0.014), percent(0.0999), percent(1)}),
      testing::ElementsAre("0%", "<0.1%", "1.4%", "10%", "100%"));
  EXPECT_EQ(duration(-303'000), "-303 us");
  EXPECT_EQ(counted(1200, "step"), "1,200 steps");
  EXPECT_EQ(byte_size(19'267'584), "19.3 MB");
}

}  // namespace
}  // namespace gapscope::test
