#include "trace/model/device_window.h"

#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "analyzers/diff/diff.h"
#include "base/numbers.h"
#include "tests/support/scene.h"
#include "trace/model/left_out.h"
#include "trace/model/marks.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

constexpr int kStepsOfRun = 300;

/// Each step has 500 us of the user's Python, and then launches 100 kernels, `launch_us` apart.
/// Between two steps, `recorded`, they are further apart by `cost_us`, and by `left_us` afterwards.
Scene launching_loop(Interval recorded, int64_t cost_us, int64_t left_us = 0) {
  Scene s;
  DeviceWindow window;
  int64_t now_us = 0;
  s.clock(0, 0);
  for (int step = 0; step < kStepsOfRun; ++step) {
    if (step == recorded.start_ns) window.start_ns = now_us * kUs;
    if (step == recorded.end_ns) window.end_ns = window.detached_ns = now_us * kUs;
    const bool is_recorded = recorded.holds(step);
    const int64_t launch_us = 10 + (is_recorded ? cost_us : step >= recorded.end_ns ? left_us : 0);
    const int64_t start_us = now_us;
    for (int part = 0; part < 5; ++part, now_us += 100)
      s.sample(now_us + 50, Activity::user_python, 3);
    for (int kernel = 0; kernel < 100; ++kernel, now_us += launch_us) {
      if (is_recorded) s.kernel(s.call("cudaLaunchKernel", now_us, launch_us, 4), now_us + 6, 2);
      if (now_us % 100 < launch_us) s.sample(now_us + 1, Activity::launch, 4);
    }
    s.host(EventKind::range, kStepMarkName, start_us, now_us - start_us, 5);
    s.clock(now_us, now_us);
  }
  s.trace.processes[s.process].end_ns = now_us * kUs;
  if (recorded.duration_ns() < kStepsOfRun) store_device_window(s.trace, s.process, window);
  return s;
}

double unprofiled_ns(const Report& report) {
  return static_cast<double>(report.steady_ns - report.steady.ledger[Category::profiler]);
}

void expect_same_answer(const Report& windowed, const Report& whole) {
  EXPECT_EQ(windowed.steady.ledger.total_ns(), windowed.steady_ns);
  for (const Category category : whole.steady.ledger.ranked()) {
    EXPECT_NEAR(windowed.steady.ledger[category] / unprofiled_ns(windowed),
                whole.steady.ledger[category] / unprofiled_ns(whole), 0.01);
  }
  EXPECT_NEAR(ratio(windowed.device.idle_ns, windowed.device.steady_ns),
              ratio(whole.device.idle_ns, whole.device.steady_ns), 0.01);
  ASSERT_GE(whole.findings.ranked.size(), 1);
  ASSERT_EQ(windowed.findings.ranked.size(), whole.findings.ranked.size());
  for (size_t i = 0; i < whole.findings.ranked.size(); ++i) {
    const Finding& ours = windowed.findings.ranked[i];
    const Finding& theirs = whole.findings.ranked[i];
    EXPECT_EQ(std::pair(ours.kind, ours.place), std::pair(theirs.kind, theirs.place));
    EXPECT_NEAR(ours.saved_ns.expected / unprofiled_ns(windowed),
                theirs.saved_ns.expected / unprofiled_ns(whole), 0.02);
    EXPECT_NEAR((ours.saved_ns.expected + ours.outside_ns) / theirs.saved_ns.expected, 1, 0.03);
  }
}

TEST(DeviceWindow, GivesTheAnswerOfARecordingThatCostsNothing) {
  const Report whole = analyze(launching_loop({0, kStepsOfRun}, 0).trace);
  for (const int64_t left_us : {0, 2}) {
    const Report windowed = analyze(launching_loop({100, 151}, 6, left_us).trace);
    if (left_us == 0) expect_same_answer(windowed, whole);
    EXPECT_EQ(windowed.steps().count, 50);
    // The profiler keeps a sixth of what it added, as the window has a sixth of the steps.
    EXPECT_NEAR(windowed.steady_ns, (1600 + 50 * left_us) * kUs * 50, 300 * kUs);
    EXPECT_EQ(windowed.steps().median_ns, (1500 + 100 * left_us) * kUs);
    EXPECT_EQ(windowed.steps().count + windowed.steps().outside_window, whole.steps().count);
    EXPECT_EQ(windowed.steps().recording_ns, 600 * kUs * 50);
    EXPECT_THAT(windowed.capture.warnings,
                testing::Contains(testing::HasSubstr("them 40% longer")));
    EXPECT_GT(windowed.run_ns(), whole.run_ns());
  }
}

TEST(DeviceWindow, AServicesIdleTimeIsInNoRequest) {
  Scene s;
  constexpr int64_t kPeriodUs = 10'000;
  for (int64_t request = 0; request < kStepsOfRun; ++request) {
    const int64_t start_us = request * kPeriodUs;
    s.clock(start_us, request * 1000);
    s.scope(Role::request, "predict", start_us, 1000, 4);
    for (int64_t at_us = 50; at_us < kPeriodUs; at_us += 100) {
      const bool is_idle = at_us > 1000;
      s.sample(start_us + at_us, is_idle ? Activity::io : Activity::launch, is_idle ? 2 : 4,
               is_idle);
      if (!is_idle && request >= 100 && request < 150)
        s.kernel(s.call("cudaLaunchKernel", start_us + at_us, 10, 4), start_us + at_us + 6, 2);
    }
    s.clock(start_us + 1000, (request + 1) * 1000);
  }
  s.trace.processes[s.process].end_ns = kStepsOfRun * kPeriodUs * kUs;
  DeviceWindow window;
  window.start_ns = 100 * kPeriodUs * kUs;
  window.end_ns = window.detached_ns = 150 * kPeriodUs * kUs;
  store_device_window(s.trace, s.process, window);
  const Report report = analyze(s.trace);
  EXPECT_EQ(report.steps().unit, "request");
  EXPECT_GT(report.steps().outside_window, 200);
  EXPECT_NEAR(ratio(report.steady_ns, report.steps().count), 1000 * kUs, 50 * kUs);
}

TEST(DeviceWindow, StretchesBetweenPausesThatLackItAreNotAddedToIt) {
  Scene s = launching_loop({100, 151}, 6);
  s.trace.metadata[kPausesUntilKey] = std::to_string(301'000 * kUs);
  s.host(EventKind::call, kPauseName, 300'000, 1000);
  const Report report = analyze(s.trace);
  EXPECT_EQ(report.steps().count, 50);
  EXPECT_EQ(report.steps().median_ns, 1500 * kUs);
  EXPECT_LT(report.startup_ns, 5000 * kUs);
  EXPECT_NEAR(report.steps().all_steady(), kStepsOfRun, 6);
  EXPECT_LT(report.trailing_ns, 5000 * kUs);
}

TEST(DeviceWindow, OneThatIsUnlikeTheRestOfTheRunSaysSo) {
  const auto unlike = testing::Contains(testing::HasSubstr("does not stand for the run"));
  EXPECT_THAT(analyze(launching_loop({100, 151}, 6).trace).capture.warnings, testing::Not(unlike));
  const Report report = analyze(launching_loop({20, 71}, 6, 20).trace);
  EXPECT_THAT(report.capture.warnings, unlike);
  EXPECT_EQ(report.steps().median_ns, 3500 * kUs);
  EXPECT_EQ(report.steps().recording_ns, 600 * kUs * 50);
  // The mean step is the run's, and the launches that have grown may have been waits for the GPU.
  EXPECT_NEAR(ratio(report.steady_ns, report.steps().count), 3130 * kUs, 30 * kUs);
  EXPECT_GT(ratio(report.steady.ledger[Category::unattributed], report.steady_ns), 0.35);
  int64_t lines_ns = 0;
  for (const auto& [line, ledger] : report.steady.lines) lines_ns += ledger.total_ns();
  EXPECT_EQ(lines_ns, report.steady_ns);
  EXPECT_EQ(report.steady.activities.total_ns(), report.steady_ns);
}

TEST(DeviceWindow, ATraceWithOneIsNotComparedSilentlyWithAWholeOne) {
  const auto warnings = [](Interval before, Interval after) {
    return compare(analyze(launching_loop(before, 6).trace),
                   analyze(launching_loop(after, 6).trace))
        .warnings;
  };
  const auto unlike = testing::Contains(testing::HasSubstr("GAPSCOPE_CUDA=whole"));
  EXPECT_THAT(warnings({0, kStepsOfRun}, {0, 51}), unlike);
  EXPECT_THAT(warnings({0, 51}, {0, 51}), testing::Not(unlike));
}

TEST(DeviceWindow, OneThatNeverEndsKeepsItsOwnStepTime) {
  const Report report = analyze(launching_loop({100, kStepsOfRun}, 6).trace);
  EXPECT_EQ(report.steps().median_ns, 2100 * kUs);
  EXPECT_EQ(report.steady.ledger[Category::profiler], 0);
  EXPECT_THAT(report.capture.warnings, testing::Contains(testing::HasSubstr("went on to the end")));
}

TEST(DeviceWindow, OneThatNeverCameLeavesTheHostAndAWarning) {
  const Report report = analyze(launching_loop({kStepsOfRun, kStepsOfRun}, 0).trace);
  EXPECT_GE(report.steps().count, kStepsOfRun - 1);
  EXPECT_THAT(report.capture.warnings, testing::Contains(testing::HasSubstr("was not recorded")));
}

TEST(DeviceWindow, ADamagedEntryIsIgnored) {
  Scene s;
  for (const char* entry : {"", "1 2", "5 4 6", "-1 2 3", "1 2 9223372036854775807", "a b c"}) {
    s.trace.metadata[device_window_key(s.process)] = entry;
    EXPECT_FALSE(device_window_of(s.trace, s.process)) << entry;
  }
}

}  // namespace
}  // namespace gapscope::test
