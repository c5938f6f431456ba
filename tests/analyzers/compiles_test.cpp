#include <fmt/format.h>
#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "render/render.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

void compile(Scene& s, int64_t start_us, int64_t duration_us, std::string_view attributes,
             int32_t line = 7, std::string_view name = "compile f") {
  const DetailId detail =
      s.trace.details.intern({.attributes = s.trace.strings.intern(attributes)});
  s.host(EventKind::compile, name, start_us, duration_us, line).detail = detail;
}

const CompiledFunction& only_function(const Report& report) {
  EXPECT_EQ(report.compiles.functions.size(), 1);
  return report.compiles.functions.at({"f", {"/src/train.py", 7}});
}

TEST(Compiles, NestedPhasesAreOneCompileAndShareItsTime) {
  Scene s;
  compile(s, 0, 1000, R"({"function":"f","phase":"trace"})");
  compile(s, 100, 800, R"({"phase":"lower"})", 0);
  compile(s, 200, 500, R"({"phase":"build"})", 0);
  compile(s, 2100, 300, R"({"function":"f","phase":"trace","reason":"x grew"})");
  s.one_step(2000, 1000);
  const Report report = analyze(s.trace);
  const CompiledFunction& f = only_function(report);
  EXPECT_THAT((std::array{f.count, f.steady_count, f.duration_ns / kUs, f.steady_ns / kUs}),
              ElementsAre(2, 1, 1300, 300));
  EXPECT_THAT(f.phases_ns, ElementsAre(Pair("build", 500 * kUs), Pair("lower", 300 * kUs),
                                       Pair("trace", 500 * kUs)));
  EXPECT_THAT(render::render(report, Format::text, ""), HasSubstr("Recompiled once: x grew."));
}

TEST(Compiles, PhasesSideBySideAreOneCompileToo) {
  Scene s;
  for (const int64_t start_us : {0, 1000, 2000}) {
    compile(s, start_us, 100, R"({"function":"f","phase":"trace"})");
    compile(s, start_us + 100, 200, R"({"function":"f","phase":"compile"})");
  }
  const Report report = analyze(s.trace);
  EXPECT_EQ(only_function(report).count, 3);
  EXPECT_EQ(only_function(report).duration_ns, 900 * kUs);
}

TEST(Compiles, ReasonsThatDifferInNumbersAreShownAsOneAndAllKeptInJson) {
  Scene s;
  for (int64_t n = 0; n < 12; ++n) {
    compile(s, 100 * n, 90,
            fmt::format(R"({{"function":"f","reason":"rate: {} became {}"}})", n, n + 1));
  }
  const Report report = analyze(s.trace);
  EXPECT_THAT(render::render(report, Format::text, ""),
              AllOf(HasSubstr("Recompiled 12 times: rate: 0 became 1, and so on."),
                    Not(HasSubstr("became 2"))));
  EXPECT_THAT(render::render(report, Format::json, ""), HasSubstr("rate: 11 became 12"));
}

TEST(Compiles, AGraphBreakIsNoCompile) {
  Scene s;
  compile(s, 0, 1000, R"({"function":"f"})");
  compile(s, 500, 0, R"({"reason":"a call of print"})", 3, "graph break");
  Report report = analyze(s.trace);
  merge(report, analyze(s.trace));
  EXPECT_EQ(only_function(report).count, 2);
  EXPECT_EQ((report.compiles.graph_breaks.at({{"/src/train.py", 3}, "a call of print"})), 2);
}

TEST(Compiles, ALongFirstCompileAndItsOperatorsDoNotHideTheSteps) {
  Scene s;
  s.op("aten::ones", 0, 10);
  compile(s, 100, 1'000'000, R"({"function":"f"})");
  for (int64_t start_us = 1000; start_us < 900'000; start_us += 1000)
    s.op("aten::fake", start_us, 10);
  for (int64_t step = 0; step < 20; ++step) {
    s.op("Torch-Compiled Region: 0/0", 1'001'000 + 100 * step, 90);
    s.op("cpp_fused_add_0", 1'001'010 + 100 * step, 70);
  }
  const Report report = analyze(s.trace);
  EXPECT_EQ(report.steps().count, 19);
  EXPECT_EQ(report.steady.operators.at("cpp_fused_add_0").total_ns(), kUs * 19 * 70);
  EXPECT_FALSE(report.calls_per_step.contains("aten::fake"));
}

TEST(Compiles, LoadingKernelsIsShownOnlyIfItFallsIntoTheSteps) {
  for (const int64_t start_us : {0, 2100}) {
    Scene s;
    compile(s, start_us, 300, "", 7, kDeviceLoadingName);
    s.one_step(2000, 1000);
    const std::string text = render::render(analyze(s.trace), Format::text, "");
    EXPECT_EQ(text.find("Compiles") != std::string::npos, start_us > 0);
  }
}

TEST(Compiles, DamagedAttributesLeaveTheEventsName) {
  for (const char* attributes : {"", "{", "[1]", R"({"function":3})"}) {
    Scene s;
    compile(s, 0, 1000, attributes, 7, "f");
    EXPECT_EQ(only_function(analyze(s.trace)).count, 1);
  }
}

}  // namespace
}  // namespace gapscope::test
