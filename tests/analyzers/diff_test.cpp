#include <gmock/gmock.h>

#include <random>

#include "analyzers/analyze.h"
#include "analyzers/diff/line_matching.h"
#include "base/error.h"
#include "render/render.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;

/// Each step multiplies for 1 ms at line 3, then collects garbage at line 4 for the given time.
Report run_with_collections(const std::vector<int64_t>& collections_us) {
  Scene s;
  int64_t now_us = 0;
  for (const int64_t collection_us : collections_us) {
    s.one_step(now_us, 1000 + collection_us);
    s.op("aten::mm", now_us, 1000, 3);
    s.host(EventKind::gc, "gc", now_us + 1000, collection_us, 4);
    now_us += 1000 + collection_us;
  }
  return analyze(s.trace);
}

Report even_run(size_t steps, int64_t collection_us) {
  return run_with_collections(std::vector(steps, collection_us));
}

TEST(Diff, ComparesStepsHoweverManyEachRunHas) {
  const Diff diff = compare(even_run(20, 100), even_run(50, 700));
  EXPECT_EQ(diff.whole.delta_ns(), 600 * kUs);
  EXPECT_EQ(diff.categories.front().category, Category::gc);
  EXPECT_EQ(diff.categories.front().delta_ns(), 600 * kUs);
  EXPECT_EQ(diff.lines.front().place().line, 4);
  EXPECT_EQ(diff.lines.back().delta_ns(), 0);
  EXPECT_THAT(render::render(diff, Format::markdown, "a", "b"),
              AllOf(HasSubstr("from 1.10 ms to 1.70 ms: 55% longer"), HasSubstr("gc (+600 us)"),
                    HasSubstr("train.py:4")));
  EXPECT_EQ(compare(even_run(20, 100), even_run(50, 700), DiffBasis::run).whole.delta_ns(),
            (50 * 1700 - 20 * 1100) * kUs);
}

TEST(Diff, TimesThatDifferAreNotPrintedAlike) {
  EXPECT_THAT(
      render::render(compare(even_run(20, 100), even_run(20, 103)), Format::markdown, "a", "b"),
      HasSubstr("from 1.100 ms to 1.103 ms: 0.3% longer"));
}

TEST(Diff, AGainLeadsWithWhatShrank) {
  const Diff diff = compare(even_run(20, 700), even_run(20, 100));
  EXPECT_EQ(diff.categories.front().delta_ns(), -600 * kUs);
  EXPECT_EQ(diff.lines.front().place().line, 4);
}

Report random_run(std::mt19937& random) {
  Scene s;
  const auto below = [&](unsigned limit) { return static_cast<int32_t>(random() % limit); };
  int64_t now_us = 0;
  for (int steps = 3 + below(20); steps > 0; --steps) {
    const int64_t start_us = now_us;
    for (int operators = 0; operators < 10; ++operators) {
      const int64_t duration_us = 1 + below(30);
      s.op("op" + std::to_string(below(30)), now_us, duration_us, below(40));
      now_us += duration_us + below(400);
    }
    s.one_step(start_us, now_us - start_us);
  }
  return analyze(s.trace);
}

TEST(Diff, EverySplitAddsUpExactly) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    const Report before = random_run(random);
    const Diff diff = compare(before, random_run(random));
    const int64_t step_ns = before.steady_ns / before.step_count();
    EXPECT_NEAR(diff.whole.before.total_ns(), step_ns, 3);
    const auto expect_whole = [&](const auto& parts) {
      Change sum;
      for (const Change& part : parts) {
        sum.before += part.before;
        sum.after += part.after;
      }
      EXPECT_EQ(sum.before, diff.whole.before);
      EXPECT_EQ(sum.after, diff.whole.after);
    };
    expect_whole(diff.categories);
    expect_whole(diff.lines);
    expect_whole(diff.operators);
  }
}

TEST(Diff, NoiseIsSeldomCalledADifferenceAndAChangeSeldomMissed) {
  std::mt19937 random(2);
  const auto noisy_run = [&](int64_t least_us) {
    std::vector<int64_t> collections_us(100);
    for (int64_t& us : collections_us) us = least_us + static_cast<int64_t>(random() % 400);
    return run_with_collections(collections_us);
  };
  int false_alarms = 0;
  int misses = 0;
  for (int round = 0; round < 200; ++round) {
    const Report base = noisy_run(100);
    false_alarms += compare(base, noisy_run(100)).whole.is_within_noise() ? 0 : 1;
    misses += compare(base, noisy_run(180)).whole.is_within_noise() ? 1 : 0;
  }
  EXPECT_THAT(false_alarms, AllOf(testing::Ge(1), testing::Le(16)));
  EXPECT_LE(misses, 4);
}

TEST(Diff, NamesNoCauseForNoise) {
  const Diff diff = compare(run_with_collections({100, 900, 200, 800}),
                            run_with_collections({150, 950, 800, 200}));
  EXPECT_THAT(render::render(diff, Format::text, "a", "b"),
              AllOf(HasSubstr("No clear difference"), Not(HasSubstr("largest change"))));
}

TEST(Diff, UnequalLoadIsNotBlamedOnTheProgram) {
  const auto crowded = [](int64_t collection_us, int64_t slowdown) {
    Report report = even_run(10, collection_us);
    for (const Category category : all_values<Category>())
      report.steady.ledger[category] *= slowdown;
    report.capture.run_queue_ns = report.steady_ns * (slowdown - 1);
    report.steady_ns *= slowdown;
    return report;
  };
  const Diff only_load = compare(crowded(100, 1), crowded(100, 2));
  EXPECT_EQ(only_load.crowding_ns, 1100 * kUs);
  EXPECT_THAT(render::render(only_load, Format::markdown, "a", "b"),
              AllOf(HasSubstr("Waiting for a CPU"), Not(HasSubstr("largest change"))));
  const Diff both = compare(crowded(100, 1), crowded(400, 2));
  EXPECT_EQ(both.categories.front().category, Category::compute);
  EXPECT_EQ(both.cause, Category::gc);
  EXPECT_EQ(compare(crowded(100, 2), crowded(400, 2)).crowding_ns, 0);
}

TEST(Diff, OneStepShowsNoNoise) {
  const Diff diff = compare(even_run(1, 100), even_run(20, 200));
  EXPECT_EQ(diff.whole.margin_ns, kUnknown);
  EXPECT_THAT(render::render(diff, Format::text, "a", "b"), HasSubstr("noise cannot be told"));
}

TEST(Diff, ARunWithoutStepsIsNeverSetAgainstOneStep) {
  Scene s;
  s.op("aten::mm", 0, 5000);
  const Diff diff = compare(analyze(s.trace), even_run(10, 100));
  EXPECT_EQ(diff.basis, DiffBasis::run);
  EXPECT_EQ(diff.whole.delta_ns(), 6000 * kUs);
  EXPECT_THAT(diff.warnings, Contains(HasSubstr("no steps were found before")));
}

TEST(Diff, RanksAreAveraged) {
  Report job = even_run(10, 100);
  merge(job, even_run(10, 300));
  const Diff diff = compare(even_run(10, 100), job);
  EXPECT_EQ(diff.whole.delta_ns(), 100 * kUs);
  EXPECT_THAT(diff.warnings, Contains(HasSubstr("1 rank before and 2 after")));
}

TEST(Diff, RefusesAnEmptyTrace) {
  EXPECT_THROW(compare(even_run(3, 1), analyze(Trace())), InputError);
}

TEST(Diff, NamesStayText) {
  const Diff diff = compare(even_run(5, 100), even_run(5, 200));
  EXPECT_THAT(render::render(diff, Format::html, "<i>", "\x1b"),
              AllOf(Not(HasSubstr("<i>")), Not(HasSubstr("\x1b")), HasSubstr("&#60;i&#62;")));
}

std::map<int32_t, int32_t> moves(const std::vector<SourceLocation>& before,
                                 const std::vector<SourceLocation>& after) {
  std::map<int32_t, int32_t> lines;
  for (const auto& [old, now] : match_lines(before, after)) lines[old.line] = now.line;
  return lines;
}

TEST(LineMatching, FollowsTheTextIntoAnotherFolderAndAnotherName) {
  const std::vector<SourceLocation> before = {{"/a/train.py", 5, "f", "x = g(x)"},
                                              {"/a/train.py", 6, "f", "y = h(x)"}};
  for (const char* file : {"/a/train.py", "/b/train.py", "/a/faster.py"}) {
    EXPECT_THAT(moves(before, {{file, 6, "f", "x=g( x )"}, {file, 5, "other", "y = h(x)"}}),
                ElementsAre(Pair(5, 6), Pair(6, 5)));
  }
}

TEST(LineMatching, AnEditedLineMovesWithItsNeighbours) {
  EXPECT_THAT(
      moves({{"t.py", 5, "f", "a()"}, {"t.py", 6, "f", "slow()"}},
            {{"t.py", 6, "f", "new()"}, {"t.py", 15, "f", "a()"}, {"t.py", 16, "f", "fast()"}}),
      ElementsAre(Pair(5, 15), Pair(6, 16)));
}

TEST(LineMatching, OfEqualLinesTheOneInTheSamePositionIsTaken) {
  EXPECT_THAT(moves({{"t.py", 1, "f", "a()"}, {"t.py", 4, "f", "x = relu(x)"}},
                    {{"t.py", 3, "f", "a()"},
                     {"t.py", 4, "f", "x = relu(x)"},
                     {"t.py", 6, "f", "x = relu(x)"}}),
              ElementsAre(Pair(1, 3), Pair(4, 6)));
}

TEST(LineMatching, WithoutTextAFunctionsLinesMoveTogether) {
  EXPECT_THAT(moves({{"/a/m.py", 10, "Net.forward", "a()"},
                     {"/a/m.py", 11, "Net.forward", "b()"},
                     {"/a/m.py", 14, "Net.forward", "c()"}},
                    {{"m.py", 13, "forward"}, {"m.py", 14, "forward"}, {"m.py", 17, "forward"}}),
              ElementsAre(Pair(10, 13), Pair(11, 14), Pair(14, 17)));
}

TEST(LineMatching, FilesOfOneNameAreToldApartByTheirFolders) {
  const auto matches =
      match_lines({{"/old/actor/net.py", 1, "f", "a()"}},
                  {{"/new/critic/net.py", 1, "f", "a()"}, {"/new/actor/net.py", 9, "f", "a()"}});
  EXPECT_EQ(matches.at({"/old/actor/net.py", 1}).line, 9);
}

TEST(LineMatching, TheSameNumberIsNotTheSameLine) {
  EXPECT_THAT(moves({{"t.py", 5, "f", "a()"}}, {{"t.py", 5, "g", "b()"}}), IsEmpty());
  EXPECT_THAT(moves({{"torch.py", 5, "f", "a()"}}, {{"jax.py", 5, "f", "b()"}}), IsEmpty());
}

}  // namespace
}  // namespace gapscope::test
