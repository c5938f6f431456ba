// What each command does, with no window.
#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "tests/support/files.h"
#include "tests/support/program.h"
#include "trace/store/writer.h"
#include "viewer/model/session.h"
#include "viewer/overview/stored_overview.h"

namespace gapscope::viewer {
namespace {

using namespace analyzers;
using namespace render;

using test::kUs;
using test::Program;
using testing::ElementsAre;
using testing::HasSubstr;

void settle(Session& session) {
  for (session.update(0); session.is_working(); session.update(0)) std::this_thread::yield();
  session.camera.arrive();
}

/// Step 10 has a collection. Line 5 is a chain that could be fused, and line 6 reads a result.
Trace training(int64_t matmul_us = 300, int64_t start_us = 0) {
  Program program;
  program.has_device = true;
  program.spend(start_us, Activity::importing, 0);
  int number = 0;
  program.repeat(12, [&] {
    if (++number == 10)
      program.around(EventKind::gc, Role::none, "gc", 3,
                     [&] { program.spend(900, Activity::gc, 3); });
    program.matmul(4, matmul_us);
    test::Tensor x = program.old(1 << 22);
    for (const char* name : {"aten::mul", "aten::add", "aten::tanh"})
      x = program.run(name, 5, {x}, 200);
    program.move(6, CopyDirection::DtoH, 1'000'000, 100);
  });
  return std::move(program.trace);
}

class SessionTest : public testing::Test {
 protected:
  SessionTest() {
    session.open("run", job_of(training()));
    settle(session);
  }

  [[nodiscard]] Side& side() const { return *session.active_side(); }
  [[nodiscard]] Selection selected() const { return session.selection.value_or(Selection{}); }

  int64_t search(const std::string& text) {
    session.set_query({Query::Kind::text, text});
    settle(session);
    return side().highlight.value_or(Highlight{}).count;
  }

  Details first_match(const std::string& text) {
    search(text);
    session.clear_selection();
    session.go_to_match(true);
    return selected().details;
  }

  Session session{[] {}};
};

TEST_F(SessionTest, OpensOnAWholeTypicalStep) {
  const Interval step = side().steps()[side().step].at;
  EXPECT_NE(side().step, 9U);
  EXPECT_EQ(step.within(session.camera.shown()), step);
  EXPECT_LT(session.camera.shown().duration_ns(), step.duration_ns() * 5 / 4);
}

TEST_F(SessionTest, ARareCategoryLeadsToTheStepThatHasIt) {
  session.go_to({.kind = Query::Kind::category, .category = Category::gc});
  settle(session);
  EXPECT_EQ(side().step, 9U);
  EXPECT_NEAR(session.camera.shown().duration_ns(), 1000 * kUs, 300 * kUs);
  session.go_to({.kind = Query::Kind::category, .category = Category::gc});
  EXPECT_FALSE(side().highlight);
}

TEST_F(SessionTest, AFindingLightsItsLineAndTheKernelsLaunchedThere) {
  const auto& findings = side().overview->findings;
  const auto chain = std::ranges::find(findings, FindingKind::fusable_chain, &FindingCard::kind);
  ASSERT_NE(chain, findings.end());
  session.go_to({.kind = Query::Kind::finding, .finding = *chain});
  settle(session);
  EXPECT_EQ(side().highlight.value_or(Highlight{}).count, 12 * 3 * 3);
  EXPECT_EQ(selected().details.place.line, 5);
}

TEST_F(SessionTest, SearchFindsNamesInEitherCaseAndWholeLineNumbers) {
  EXPECT_EQ(search("ATEN::TanH"), 24);
  EXPECT_EQ(search("train.py:4"), 36);
  EXPECT_EQ(search("train.py:44"), 0);
  EXPECT_EQ(search("train"), 0);
}

TEST_F(SessionTest, NextMatchVisitsEachOnceEitherWayThoughSomeStartTogether) {
  const int64_t count = search("train.py:5");
  for (const bool forwards : {true, false}) {
    std::set<EventIndex> seen;
    for (int64_t i = 0; i < count; ++i) {
      session.go_to_match(forwards);
      seen.insert(selected().ref.event);
    }
    EXPECT_EQ(std::ssize(seen), count);
  }
}

TEST_F(SessionTest, ACopyHasItsBandwidthAndTheWaitForItPointsAtTheLongerKernel) {
  first_match("cudaMemcpyAsync");
  session.select({0, selected().details.links.at(0).work});
  const Details copy = selected().details;
  EXPECT_EQ(copy.place.line, 6);
  EXPECT_THAT(copy.facts, testing::Contains(testing::FieldsAre("bandwidth", "10.0 GB/s")));
  const Link wait = first_match("cudaStreamSynchronize").links.at(0);
  session.select({0, wait.work});
  EXPECT_EQ(selected().details.place.line, 4);
  EXPECT_THAT(selected().details.links, ElementsAre(testing::_, wait));
  EXPECT_THAT(first_match("aten::mm").facts,
              testing::Contains(testing::FieldsAre("inputs", "float32[1048576]")));
}

TEST_F(SessionTest, ARangeCountsOnlyWhatLiesInItAndSelfTimeLeavesOutInnerEvents) {
  session.select_range(side().steps()[2].at);
  settle(session);
  session.sort_costs_by(CostColumn::name, true);
  const std::vector<Cost> costs = session.costs.value_or(std::vector<Cost>());
  EXPECT_TRUE(std::ranges::is_sorted(costs, {}, &Cost::name));
  EXPECT_THAT(costs, testing::Contains(testing::FieldsAre("aten::mm", EventKind::op, 1, 8 * kUs,
                                                          4 * kUs, 8 * kUs)));
  EXPECT_THAT(costs, testing::Contains(testing::FieldsAre("mm", EventKind::kernel, 1, 300 * kUs,
                                                          300 * kUs, 300 * kUs)));
}

TEST_F(SessionTest, TwoRunsStayAlignedAtTheirSteps) {
  const test::ScratchFolder folder;
  save_trace(training(900, 5000), folder / "after.db");
  session.compare_with({folder / "after.db"});
  settle(session);
  EXPECT_THAT(session.diff.value_or(Document{}).headline, HasSubstr("compute"));
  for (const size_t step : {size_t{0}, size_t{7}}) {
    session.activate(1);
    session.show_step(step);
    session.move_steps(1);
    const Side& before = *session.sides[0];
    EXPECT_EQ(side().step, step + 1);
    EXPECT_EQ(side().steps()[side().step].at.start_ns - side().shift_ns,
              before.steps()[before.step].at.start_ns);
  }
}

TEST_F(SessionTest, ARangeStaysWithItsRunWhenTheRunsAreAlignedAnew) {
  const test::ScratchFolder folder;
  save_trace(training(900, 5000), folder / "after.db");
  session.compare_with({folder / "after.db"});
  settle(session);
  session.activate(1);
  const Interval own = side().steps()[2].at;
  session.select_range(shifted(own, -side().shift_ns));
  session.move_steps(2);
  EXPECT_EQ(shifted(session.range.value_or(Interval{}), side().shift_ns), own);
}

TEST_F(SessionTest, AFindingWithOnlySamplesShowsItsSource) {
  Program program;
  program.repeat(12, [&] {
    program.matmul(4, 300);
    program.spend(9000, Activity::user_python, 8);
  });
  session.open("run", job_of(std::move(program.trace)));
  session.go_to({.kind = Query::Kind::finding, .finding = side().overview->findings.at(0)});
  settle(session);
  EXPECT_EQ(session.sampled_line.value_or(Details{}).place.line, 8);
}

TEST(Costs, AreCountedOnlyWhereOperatorsWereRecorded) {
  test::Scene scene;
  scene.trace.capture.windowed = true;
  scene.trace.windows.push_back({.process = scene.process, .start_ns = 0, .end_ns = 100 * kUs});
  for (const int64_t at_us : {0, 100, 200, 300}) scene.host(EventKind::range, "update", at_us, 100);
  scene.op("aten::mm", 10, 80);
  const std::vector<Cost> costs =
      costs_during(job_of(std::move(scene.trace)), {0, 400 * kUs}, {}, Cancelled{});
  ASSERT_EQ(costs.size(), 2);
  EXPECT_EQ(std::pair(costs[1].name, costs[1].self_ns), std::pair(std::string("update"), 20 * kUs));
}

TEST(Links, ALongWaitHasItsArrowAmongManyShortOnes) {
  test::Scene scene;
  int64_t at_us = 0;
  for (int i = 0; i <= 200; ++i) {
    const int64_t kernel_us = i == 100 ? 100'000 : 50;
    scene.kernel(scene.launch(at_us), at_us + 10, kernel_us);
    scene.call("cudaDeviceSynchronize", at_us + 6, kernel_us + 6);
    at_us += kernel_us + 20;
  }
  const Part part(std::move(scene.trace));
  const std::vector<Link> links = links_in(part.ranks.at(0)->rank, {0, at_us * kUs});
  ASSERT_EQ(links.size(), 1);
  EXPECT_EQ(part.timeline[links[0].work].duration_ns, 100'000 * kUs);
}

TEST(Samples, WithinACompileCountAsThat) {
  test::Scene scene;
  scene.host(EventKind::compile, "step", 0, 100);
  for (const int64_t at_us : {50, 150}) scene.sample(at_us, Activity::kernel, 1);
  const Part part(std::move(scene.trace));
  EXPECT_EQ(part.activity_of(part.trace.samples[0]), Activity::compile);
  EXPECT_EQ(part.activity_of(part.trace.samples[1]), Activity::kernel);
}

TEST_F(SessionTest, EveryCommandIsHarmlessOnABadOrEmptyTrace) {
  const test::ScratchFolder folder;
  Trace empty;
  empty.capture.source = "gapscope";
  save_trace(empty, folder / "empty.db");
  for (const auto& file : {folder.write("notes.txt", "no trace"), folder / "empty.db"}) {
    session.open({file});
    session.compare_with({file});
    settle(session);
    session.move_steps(1);
    session.show_step(3);
    session.focus();
    session.select_range({0, 10});
    session.go_to({.kind = Query::Kind::category});
    session.go_to_match(true);
    session.move_selection(true);
    settle(session);
    EXPECT_EQ(side().error.empty(), file.extension() == ".db");
    EXPECT_FALSE(session.selection);
  }
}

TEST(Side, TheStoredAnswerIsThereBeforeTheFirstEventIsRead) {
  const test::ScratchFolder folder;
  const Trace trace = training();
  save_trace(trace, folder / "run.db");
  store_overview(trace, analyze(trace), folder / "run.db");
  // Progress is first told before the events are read, and the loader is held there.
  const auto told = std::make_shared<std::atomic<int>>(0);
  Side side({folder / "run.db"}, [told] {
    if (int first = 0; !told->compare_exchange_strong(first, 1)) return;
    while (*told == 1) std::this_thread::yield();
  });
  while (*told == 0) std::this_thread::yield();
  EXPECT_TRUE(side.take_loaded());
  EXPECT_EQ(side.steps().size(), 12U);
  EXPECT_EQ(side.job, nullptr);
  side.step = 2;
  *told = 2;
  while (side.is_loading()) side.take_loaded();
  EXPECT_NE(side.job, nullptr);
  EXPECT_EQ(side.step, 2U);
}

TEST(Highlight, AFindingWithNoLineLightsTheOperatorsThatItNames) {
  const Job job = job_of(training());
  const FindingCard card{.kind = FindingKind::tiny_operators,
                         .paragraphs = {"Most are aten::mul (3), aten::add_ (1)."}};
  const Highlight lit = highlight_of(job, {.kind = Query::Kind::finding, .finding = card}, false);
  EXPECT_EQ(lit.count, 12 * 2);  // each aten::mul and its kernel, and no aten::add
}

TEST(Source, AFileIsShownWholeOnlyWhileItHasTheRecordedLines) {
  const test::ScratchFolder folder;
  const SourceLocation place{folder.write("train.py", "import torch\n\ty = x @ w\n"), 2, "",
                             "y = x @ w"};
  Report report;
  report.steady.lines[place][Category::compute] = 7;
  const auto line = [](int number, const char* text) {
    return testing::FieldsAre(number, text, testing::_);
  };
  EXPECT_THAT(source_around(report, place),
              ElementsAre(line(1, "import torch"), line(2, "    y = x @ w")));
  EXPECT_EQ(source_around(report, place).back().cost.total_ns(), 7);
  std::ignore = folder.write("train.py", "import torch\nedited()\n");
  EXPECT_THAT(source_around(report, place), ElementsAre(line(2, "y = x @ w")));
}

}  // namespace
}  // namespace gapscope::viewer
