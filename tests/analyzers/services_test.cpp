// Requests and idle time, on traces made by hand.

#include <gtest/gtest.h>

#include "analyzers/analyze.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

/// Each job takes 20 ms on a thread of its own, while the main thread waits for I/O.
Scene serving(Role role, const std::vector<int64_t>& starts_ms, bool runs_model = true) {
  Scene scene;
  const TrackId main = scene.thread;
  for (const int64_t start_ms : starts_ms) {
    const int64_t start_us = 1000 * start_ms;
    scene.thread = scene.add_thread(1000 + start_ms);
    scene.scope(role, "job", start_us, 20'000);
    if (runs_model) scene.scope(Role::inference_pass, "Net (Net)", start_us + 100, 19'000, 5);
    for (int64_t at_us = 2000; at_us < 20'000; at_us += 4000)
      scene.sample(start_us + at_us, Activity::kernel, 5);
  }
  scene.thread = main;
  for (int64_t at_us = 0; at_us <= 1000 * starts_ms.back() + 20'000; at_us += 4000) {
    scene.sample(at_us, Activity::io, 9, true);
    scene.clock(at_us, 0);
  }
  return scene;
}

TEST(Services, IdleTimeIsAPhaseAndNoFinding) {
  const Report report = analyze(serving(Role::request, {0, 100, 200, 300, 400}).trace);
  EXPECT_EQ(report.steps().unit, "request");
  EXPECT_EQ(report.steps().count, 5);
  EXPECT_EQ(report.steady_ns, 100'000 * kUs);
  EXPECT_EQ(us(report, Category::compute), 100'000);
  EXPECT_EQ(report.phases.at("idle").ledger[Category::wait], 320'000 * kUs);
  EXPECT_TRUE(report.findings.ranked.empty());
}

TEST(Services, RequestsAtOnceCountTheirTimeOnceAndTheirLatencyEach) {
  const Report report = analyze(serving(Role::pool_job, {0, 10, 100, 110, 200, 210}).trace);
  EXPECT_EQ(report.phases.at("request").total_ns(), 90'000 * kUs);
  EXPECT_EQ(report.phases.at("request").count, 6);
  EXPECT_EQ(report.steps().median_ns, 20'000 * kUs);
  EXPECT_EQ(report.requests.most_at_once, 2);
  EXPECT_EQ(report.requests.all.ledger.total_ns(), 120'000 * kUs);
}

TEST(Services, APoolThatOnlyFeedsALoopIsNone) {
  Scene scene = serving(Role::pool_job, {0, 100, 200, 300, 400}, false);
  for (int64_t start_us = 0; start_us < 400'000; start_us += 10'000)
    scene.scope(Role::inference_pass, "Net (Net)", start_us, 9000, 2);
  const Report report = analyze(scene.trace);
  EXPECT_NE(report.steps().source, StepSource::request);
  EXPECT_FALSE(report.phases.contains("idle"));
}

TEST(Services, MarksInHandlersSayWhichRequestsCount) {
  Scene scene = serving(Role::request, {0, 100, 200, 300, 400});
  for (const int64_t request : {0, 2, 4}) {
    scene.thread = static_cast<TrackId>(2 + request);
    scene.host(EventKind::range, "gapscope.step", 100'000 * request + 50, 1);
  }
  const StepStats steps = analyze(scene.trace).steps();
  EXPECT_EQ(steps.source, StepSource::marks);
  EXPECT_EQ(steps.count, 3);
}

}  // namespace
}  // namespace gapscope::test
