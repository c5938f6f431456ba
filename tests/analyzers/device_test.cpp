#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "analyzers/results/warnings.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using enum Category;
using testing::Contains;
using testing::HasSubstr;

TEST(Device, ATinyCopyIsChargedToTheKernelsThatItWaitsFor) {
  Scene s;
  s.one_step(0, 1020);
  s.kernel(s.launch(0, 85), 10, 1000);
  s.op("aten::to", 18, 1002, 91);
  s.copy(s.call("cudaMemcpyAsync", 20, 5), 1010, 2, CopyDirection::HtoD, 400);
  s.call("cudaStreamSynchronize", 26, 990);
  const Report report = analyze(s.trace);

  EXPECT_EQ(us_at(report.steady, 85, compute), 1000);
  EXPECT_EQ(us_at(report.steady, 91, transfer), 2);
  ASSERT_EQ(report.waits.size(), 1);
  const Wait& wait = report.waits[0];
  EXPECT_EQ(std::tuple(wait.host_ns, wait.own_ns, wait.own_bytes),
            std::tuple(990 * kUs, 2 * kUs, 400));
  EXPECT_EQ(std::pair(wait.place.line, wait.launched_at.line), std::pair(91, 85));
  EXPECT_EQ(wait.outer_operator, "aten::to");
}

TEST(Device, BlockingComesFromTimestampsNotNames) {
  Scene s;
  s.one_step(0, 2000);
  s.kernel(s.launch(0), 10, 1000);
  s.copy(s.call("cudaMemcpyAsync", 20, 1000), 1010, 2, CopyDirection::DtoH, 4);
  s.call("cudaDeviceSynchronize", 1500, 8);  // nothing is left to wait for
  const Report report = analyze(s.trace);
  ASSERT_EQ(report.waits.size(), 1);
  EXPECT_EQ(report.waits[0].name, "cudaMemcpyAsync");
  EXPECT_EQ(us(report, compute), 1000);
}

TEST(Device, ALargeCopyIsTransfer) {
  Scene s;
  s.one_step(0, 2020);
  s.copy(s.call("cudaMemcpyAsync", 0, 2015), 10, 2000, CopyDirection::HtoD, 20'000'000);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us(report, transfer), 2000);
  EXPECT_EQ(report.waits.at(0).own_ns, 2000 * kUs);
}

TEST(Device, KernelsHiddenBehindASlowHostCostNothing) {
  Scene s;
  s.one_step(0, 5000);
  for (int64_t at = 0; at < 5000; at += 50) {
    s.op("aten::add", at, 45, 7);
    s.kernel(s.launch(at + 5), at + 13, 6);
  }
  const Report report = analyze(s.trace);
  EXPECT_EQ(us(report, framework_overhead), 5000);
  EXPECT_EQ(report.device.idle_ns, 4400 * kUs);
  EXPECT_GT(us_at(report.device.starved, 7, framework_overhead), 4000);
}

TEST(Device, AHostThatIsOnlyJustTooSlowIsNotBlamedForTheStep) {
  Scene s;
  s.one_step(0, 10'000);
  for (int64_t at = 0; at < 10'000; at += 1000) {
    s.op("aten::mm", at, 1000);
    s.kernel(s.launch(at), at + 8, 980);
  }
  EXPECT_NEAR(us(analyze(s.trace), compute), 9600, 30);
}

TEST(Device, LongKernelsBehindLongerLoadingCostNothing) {
  Scene s;
  s.one_step(0, 50'000);
  for (int64_t at = 0; at < 50'000; at += 5000) {
    s.kernel(s.launch(at), at + 8, 4200);
    s.host(EventKind::range, "enumerate(DataLoader)#next", at + 10, 4990);
  }
  const Report report = analyze(s.trace);
  EXPECT_EQ(us(report, compute), 0);
  EXPECT_EQ(us(report, user_code), 49'900);
}

TEST(Device, BetweenWindowsBackwardKernelsGetTheLineThatWaitsForThem) {
  Scene s;
  s.trace.capture.windowed = true;
  s.one_step(0, 4000);
  s.launch(0, 8);
  s.launch(2000, 9);
  s.sample(100, Activity::autograd, 8, true);
  s.sample(3990, Activity::autograd, 9, true);
  s.call("cudaDeviceSynchronize", 200, 1000);
  s.call("cudaDeviceSynchronize", 2200, 500);
  s.thread = s.add_thread(101);
  s.kernel(s.launch(10), 200, 1000);
  s.kernel(s.launch(2010), 2200, 500);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us_at(report.steady, 8, compute), 1000);
  EXPECT_EQ(us_at(report.steady, 9, compute), 500);
}

TEST(Device, SamplesTellWhatRecordingAddsToALaunch) {
  Scene s;
  s.one_step(0, 10'000);
  s.clock(0, 0);
  s.clock(10'000, 10'000);
  for (int64_t at = 0; at < 10'000; at += 100) {
    s.kernel(s.call("cudaLaunchKernel", at, 100), at + 50, 1);
    s.sample(at + 20, at % 400 == 0 ? Activity::profiler : Activity::launch, 1);
  }
  EXPECT_NEAR(us(analyze(s.trace), profiler), 2500, 50);
}

TEST(Device, StepsAfterAHandoverAreLeftOut) {
  for (const int64_t handover_us : {3500, 500}) {
    Scene s;
    for (int64_t at = 0; at < 10'000; at += 1000) {
      s.one_step(at, 1000);
      s.op("aten::mm", at, 10);
      if (at < handover_us) s.kernel(s.launch(at), at + 8, 900);
    }
    s.host(EventKind::range, "", handover_us, 0).label =
        s.trace.label(EventKind::range, Role::profiler, "gapscope: GPU recording ends");
    const Report report = analyze(s.trace);
    EXPECT_EQ(report.device.steady_ns, handover_us == 3500 ? 3000 * kUs : 0);
  }
}

TEST(Device, AnUnexplainedGapHasNoLine) {
  Scene s;
  s.one_step(0, 30);
  s.kernel(s.launch(0, 4), 8000, 100);
  const Report report = analyze(s.trace);
  EXPECT_GT(us(report, unattributed), 7900);
  EXPECT_EQ(us_at(report.steady, 4, unattributed), 0);
}

TEST(Device, ADeviceClockThatIsLateIsReported) {
  for (const int64_t late_us : {0, 200}) {
    Scene s;
    s.one_step(0, 1020);
    s.kernel(s.launch(0), 10 + late_us, 1000);
    s.call("cudaDeviceSynchronize", 6, 1010);
    EXPECT_EQ(analyze(s.trace).capture.early_synchronizations, late_us > 0 ? 1 : 0);
  }
}

TEST(Device, ALaunchThatBlocksOnAFullQueueIsTheDevicesTime) {
  Scene s;
  s.one_step(0, 100'100);
  for (int64_t i = 0; i < 2000; ++i) {
    // From the 1000th on, each launch returns when the kernel a thousand before it has ended.
    const int64_t call = i < 1000 ? s.call("cudaLaunchKernel", i / 10, 0)
                                  : s.call("cudaLaunchKernel", 102 + (i - 1000) * 100, 99);
    s.kernel(call, 100 + i * 100, 100);
  }
  const Report report = analyze(s.trace);
  EXPECT_EQ(us(report, compute), 200'000);
  EXPECT_TRUE(report.waits.at(0).queue_was_full);
}

TEST(Device, ShortGapsInAQueueAreFusionAndLongOnesUnexplained) {
  Scene s;
  s.one_step(0, 30);
  s.kernel(s.launch(0), 10, 100);
  s.kernel(s.launch(6), 112, 100);
  s.kernel(s.launch(12), 712, 100);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us(report, fusion_gap), 2 + 10);
  EXPECT_EQ(us(report, unattributed), 490);
  EXPECT_EQ(report.steady_ns, 812 * kUs);
}

TEST(Device, ACollectiveThatIsWaitedForCountsWithOrWithoutTheSyncRecord) {
  for (const bool recorded : {true, false}) {
    Scene s;
    s.one_step(0, 60);
    s.kernel(s.launch(0), 10, 500);
    s.kernel(s.launch(6), 16, 800, 20, "ncclKernel_AllReduce");
    const int64_t record = s.call("cudaEventRecord", 12, 1);
    const int64_t wait = s.call("cudaStreamWaitEvent", 14, 1);
    s.kernel(s.launch(20), 818, 100);
    if (recorded)
      s.trace.syncs.push_back(
          {s.process, wait, SyncKind::stream_wait, s.stream(7), s.stream(20), record});
    const Report report = analyze(s.trace);
    EXPECT_EQ(us(report, communication), 800) << recorded;
    EXPECT_EQ(us(report, compute), 100) << recorded;
  }
}

TEST(Device, AnOverlappedCollectiveIsFree) {
  Scene s;
  s.one_step(0, 60);
  s.kernel(s.launch(0), 10, 1000);
  s.kernel(s.launch(6), 16, 800, 20, "ncclKernel_AllReduce");
  EXPECT_EQ(us(analyze(s.trace), communication), 0);
}

TEST(Device, AGraphLaunchStandsForAllItsKernels) {
  Scene s;
  s.one_step(0, 50);
  const int64_t graph = s.call("cudaGraphLaunch", 0, 30, 12);
  for (int64_t i = 0; i < 100; ++i) s.kernel(graph, 20 + i * 11, 10);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us_at(report.steady, 12, compute), 1000);
  EXPECT_EQ(us(report, fusion_gap), 99);
}

TEST(Device, TheBackwardThreadIsFollowedAndGetsTheForwardLine) {
  Scene s;
  s.one_step(0, 1100);
  s.op("aten::mm", 0, 50, 30).correlation = 8;
  s.op("aten::add_", 1060, 40, 40);
  s.thread = s.add_thread(101);
  s.op("autograd::engine::evaluate_function: MmBackward0", 55, 1000).correlation = 8;
  s.kernel(s.launch(60), 70, 5);
  const Report report = analyze(s.trace);
  EXPECT_EQ(us(report, unattributed), 10);  // only the two handovers
  EXPECT_EQ(report.steady.activities[Activity::autograd], 995 * kUs);
  EXPECT_EQ(us_at(report.steady, 30, framework_overhead), 1050);
}

/// Three steps of 100 us on the host, each of which launches 1,000 us of work behind a backlog.
Scene behind_a_backlog() {
  Scene s;
  const int64_t earlier = s.call("cudaLaunchKernel", 0, 0);
  s.trace.events.clear();
  s.kernel(earlier, 50, 950);
  s.kernel(earlier, 1000, 1000);
  s.kernel(earlier, 1500, 500, 8);
  for (int64_t step = 0; step < 3; ++step) {
    s.one_step(100 * step, 100);
    s.kernel(s.launch(100 * step + 10), 2000 + 1000 * step, 1000);
  }
  return s;
}

TEST(Device, WorkLaunchedBeforeTheRecordingIsInNoStep) {
  const Report report = analyze(behind_a_backlog().trace);
  EXPECT_EQ(std::tuple(report.steady_ns, us(report, compute)), std::tuple(3000 * kUs, 3000));
  EXPECT_THAT(report.steps().trend_ns, testing::Each(1000 * kUs));
  EXPECT_EQ(report.device.kernels.begin()->second.count, 3);
  EXPECT_EQ(report.totals.kernels.count, 6);
}

TEST(Device, LaterWorkWithAStaleCorrelationIsNoBacklog) {
  Scene s = behind_a_backlog();
  s.kernel(1, 4000, 500, 8);
  EXPECT_EQ(analyze(s.trace).steady_ns, 3000 * kUs);
}

TEST(Device, MissingLaunchesAndSkewAreReported) {
  Scene s;
  s.one_step(0, 500);
  s.kernel(0, 10, 20);
  s.kernel(s.launch(100), 90, 20);
  const std::vector<std::string> warnings = warnings_of(analyze(s.trace));
  EXPECT_THAT(warnings, Contains(HasSubstr("no launch is recorded for 1 device event")));
  EXPECT_THAT(warnings, Contains(HasSubstr("clocks disagree")));
}

}  // namespace
}  // namespace gapscope::test
