#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "analyzers/results/warnings.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using enum Category;

TEST(Host, SamplesDivideTimeThatEventsMeasure) {
  Scene s;
  s.one_step(0, 1'000'000);
  s.op("aten::mm", 600'000, 400'000, 3);
  // Blocked threads are looked at far more often here, which must not inflate the wait.
  for (int64_t at = 0; at < 200'000; at += 500) s.sample(at, Activity::sleep, 1, true);
  for (int64_t at = 200'000; at < 600'000; at += 4000) s.sample(at, Activity::user_python, 2);
  for (int64_t at = 600'000; at < 1'000'000; at += 4000)
    s.sample(at, at < 700'000 ? Activity::allocator : Activity::kernel, 3);
  s.clock(0, 0);
  s.clock(1'000'000, 800'000);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us_at(report.steady, 1, wait), 200'000);
  EXPECT_EQ(us_at(report.steady, 2, user_code), 400'000);
  EXPECT_NEAR(us_at(report.steady, 3, compute), 300'000, 500);
  EXPECT_EQ(report.steady.operators.at("aten::mm").total_ns(), 400'000 * kUs);
}

TEST(Host, CollectionsAndLoadersOverrideWhatIsAroundAndInsideThem) {
  Scene s;
  s.one_step(0, 1000);
  s.host(EventKind::range, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 0, 600,
         5);
  s.op("aten::stack", 100, 200);
  s.host(EventKind::gc, "gc", 150, 50, 6);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us_at(report.steady, 5, user_code), 550);
  EXPECT_EQ(us_at(report.steady, 6, gc), 50);
  EXPECT_EQ(us(report, unattributed), 400);
}

TEST(Host, TimeOutsideWindowsIsUnattributedWithoutSamples) {
  Scene s;
  s.one_step(0, 100'000);
  s.trace.capture.windowed = true;
  s.trace.windows = {{s.process, 0, 10'000 * kUs}};
  s.op("aten::mm", 0, 10'000);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us(report, unattributed), 90'000);
  EXPECT_DOUBLE_EQ(report.coverage(), 0.1);
}

TEST(Host, ASamplerThatWasOffDoesNotTurnRunningIntoWaiting) {
  Scene s;
  s.one_step(0, 1'000'000);
  for (int64_t at = 0; at < 100'000; at += 4000) s.sample(at, Activity::sleep, 1, true);
  s.clock(0, 0);
  s.clock(1'000'000, 900'000);
  EXPECT_GE(us(analyze(s.trace), unattributed), 900'000);
}

void add_rounds(Scene& s, int64_t rounds, int64_t period_us) {
  for (int64_t at = 0; at < rounds * period_us; at += period_us) {
    s.op("aten::randn", at, 5, 20);
    for (int64_t inner = 0; inner < 8; ++inner) s.op("aten::mul", at + 10 + 10 * inner, 5, 12);
  }
}

TEST(Steps, ThePeriodIsTheOuterLoopNotTheInnerOne) {
  Scene s;
  add_rounds(s, 50, 100);
  const StepStats steps = analyze(s.trace).steps();
  EXPECT_EQ(std::tuple(steps.source, steps.count, steps.median_ns, steps.estimated),
            std::tuple(StepSource::period, 49, 100 * kUs, false));
}

TEST(Steps, BeyondTheWindowsTheyAreCountedFromOperators) {
  Scene s;
  add_rounds(s, 10, 200);  // twice as slow as those that are not recorded
  s.trace.capture.windowed = true;
  s.trace.windows = {{s.process, 0, 2000 * kUs}};
  for (int64_t at = 4000; at <= 100'000; at += 4000) s.sample(at, Activity::dispatcher, 12);
  s.clock(0, 0, 0);
  s.clock(2000, 2000, 90);
  s.clock(100'000, 100'000, 90 + int64_t{980} * 9);
  const StepStats steps = analyze(s.trace).steps();
  EXPECT_TRUE(steps.estimated);
  EXPECT_NEAR(steps.count, 990, 1);
}

TEST(Steps, ALoopThatOutlastsItsWindowBeatsALongerSetUp) {
  Scene s;
  for (const int64_t at : {0, 1000, 20'000}) s.op("initialize", at, 500, 3);
  for (int64_t at = 21'000; at < 25'000; at += 100) s.op("learn", at, 50, 12);
  s.trace.capture.windowed = true;
  s.trace.windows = {{s.process, 0, 25'000 * kUs}};
  for (int64_t at = 26'000; at <= 60'000; at += 1000) s.sample(at, Activity::dispatcher, 12);
  const StepStats steps = analyze(s.trace).steps();
  EXPECT_EQ(steps.source, StepSource::period);
  EXPECT_NEAR(steps.count, 390, 10);
}

TEST(Steps, AHiccupAtAWindowsEndDoesNotMakeTheInnerLoopTheStep) {
  Scene s;
  for (int64_t at = 0; at < 1000; at += 100) {
    s.op("aten::randn", at, 5, 11);
    for (int64_t inner = 10; inner < 100; inner += 10)
      s.op("aten::mul", at + inner + (at == 900 && inner > 50 ? 1000 : 0), 5, 12);
  }
  s.trace.capture.windowed = true;
  s.trace.windows = {{s.process, 0, 2000 * kUs}};
  for (int64_t at = 3000; at <= 60'000; at += 1000) s.sample(at, Activity::dispatcher, 12);
  EXPECT_NEAR(analyze(s.trace).steps().median_ns, 100 * kUs, 15 * kUs);
}

TEST(Steps, SetUpThatRecursByChanceDoesNotHideTheLoopAfterIt) {
  Scene s;
  for (const int64_t at : {0, 1000, 20'000}) s.op("initialize", at, 500, 3);
  for (int64_t at = 21'000; at < 29'000; at += 100) s.op("learn", at, 50, 12);
  EXPECT_EQ(analyze(s.trace).steps().count, 79);
}

TEST(Steps, AWarmUpThatFillsItsWindowLeavesTheUnseenStepsAfterItIn) {
  Scene s;
  for (const int64_t at : {0, 1000, 2000}) s.op("aten::mul", at, 50, 12);
  for (int64_t at = 50'000; at < 53'000; at += 100) s.op("aten::mul", at, 50, 12);
  s.trace.capture.windowed = true;
  s.trace.windows = {{s.process, 0, 2100 * kUs}, {s.process, 50'000 * kUs, 53'000 * kUs}};
  s.clock(0, 0, 0);
  s.clock(2050, 2050, 3);
  s.clock(53'000, 53'000, 3 + 509);
  EXPECT_NEAR(analyze(s.trace).steps().median_ns, 100 * kUs, kUs);
}

TEST(Steps, BetterEvidenceWinsAndWarmUpIsLeftOut) {
  Scene s;
  add_rounds(s, 300, 100);
  for (const int64_t at : {0, 9000})
    s.host(EventKind::range, "Optimizer.step#Adam.step", at + 90, 10);
  for (int64_t at = 9200; at < 30'000; at += 200)
    s.host(EventKind::range, "Optimizer.step#Adam.step", at + 90, 10);
  const Report by_optimizer = analyze(s.trace);
  EXPECT_EQ(by_optimizer.steps().source, StepSource::optimizer);
  EXPECT_EQ(by_optimizer.steps().median_ns, 200 * kUs);
  EXPECT_EQ(by_optimizer.startup_ns, 9100 * kUs);

  for (int64_t at = 0; at < 30'000; at += 1000) s.host(EventKind::range, "gapscope.step", at, 0);
  EXPECT_EQ(analyze(s.trace).steps().median_ns, 1000 * kUs);
}

TEST(Steps, ALoopOverOptimizersIsOneStep) {
  Scene s;
  for (int64_t at = 0; at < 20'000; at += 1000) {
    for (const int64_t offset : {700, 800, 900})
      s.host(EventKind::range, "Optimizer.step#SGD.step", at + offset, 90, 9);
  }
  EXPECT_EQ(analyze(s.trace).steps().count, 19);
}

TEST(Steps, WithoutRepetitionTheRunIsOneStep) {
  Scene s;
  s.op("aten::mm", 0, 100, 1);
  s.op("aten::sum", 150, 50, 2);
  const Report report = analyze(s.trace);
  EXPECT_EQ(std::pair(report.steps().source, report.steady_ns),
            std::pair(StepSource::whole_run, 200 * kUs));
}

TEST(Steps, ARunGoesOnAfterItsLastSampleIfTheThreadDoes) {
  for (const int64_t cpu_us : {5'000, 400'000}) {
    Scene s;
    s.clock(0, 0);
    for (const int64_t at_us : {1000, 2000, 3000}) s.sample(at_us, Activity::user_python, 1);
    s.clock(400'000, cpu_us);
    s.host(EventKind::gc, "collection", 399'000, 1000);
    EXPECT_NEAR(analyze(s.trace).steady_ns, cpu_us > 5'000 ? 399'000 * kUs : 2000 * kUs, kUs);
  }
}

TEST(Ranks, WorkersAndLaunchersAreNoneAndOnlyARanksCrashMatters) {
  Scene s;
  s.op("aten::empty", 0, 5);
  s.add_process(200);
  add_rounds(s, 20, 100);
  s.add_process(300, ProcessRole::worker);
  add_rounds(s, 20, 100);
  s.trace.processes[s.process].end = ProcessEnd::killed;
  const Report report = analyze(s.trace);
  ASSERT_EQ(report.ranks.size(), 1);
  EXPECT_EQ(report.ranks[0].pid, 200);
  EXPECT_TRUE(report.capture.complete);

  s.trace.processes[s.process].role = ProcessRole::program;
  const Report both = analyze(s.trace);
  EXPECT_EQ(both.steady_ns, 2 * report.steady_ns);
  EXPECT_FALSE(both.capture.complete);
}

TEST(Steps, ARepeatingRangeCountsOutsideTheWindowsToo) {
  Scene s;
  s.trace.capture.windowed = true;
  s.trace.windows.push_back({s.process, 0, 500 * kUs});
  for (int64_t at = 0; at < 8000; at += 1000) s.host(EventKind::range, "step", at, 990);
  const StepStats steps = analyze(s.trace).steps();
  EXPECT_EQ(std::tuple(steps.source, steps.count, steps.estimated),
            std::tuple(StepSource::period, 7, false));
}

TEST(Steps, WorkAfterTheLastStepIsOwnedUpTo) {
  Scene s;
  for (int64_t at = 0; at < 4000; at += 1000)
    s.host(EventKind::range, "Optimizer.step#SGD", at, 10);
  s.op("aten::mm", 4000, 999'010);
  const Report report = analyze(s.trace);
  EXPECT_EQ(report.trailing_ns, 1'000'000 * kUs);
  EXPECT_NE(warnings_of(report).back().find("after its last step"), std::string::npos);
}

TEST(Ranks, AProcessWithNothingButAStepIsNone) {
  Scene s;
  s.one_step(0, 100);
  s.op("aten::mm", 10, 80);
  s.add_process(200);
  s.one_step(0, 9000);
  EXPECT_EQ(analyze(s.trace).steady_ns, 100 * kUs);
}

TEST(Host, ATracedCallThatMakesATensorIsTransfer) {
  Scene s;
  s.one_step(0, 120);
  s.host(EventKind::call, "<built-in method tensor of type object at 0x7f>", 10, 100);
  EXPECT_EQ(us(analyze(s.trace), Category::transfer), 100);
}

}  // namespace
}  // namespace gapscope::test
