#include "collector/core/pace.h"

#include <gtest/gtest.h>

#include "base/numbers.h"

namespace gapscope::collector {
namespace {

/// A program as the monitor's ticks see it.
struct WatchedLoop {
  /// A `step_ms` of 0 makes no steps.
  void run(int64_t duration_ms, int64_t step_ms) {
    for (const int64_t end_ns = now.time_ns + duration_ms * kMillisecondNs; now.time_ns < end_ns;) {
      const int64_t tick_ms = int64_t{4} * pace.tick_stride();
      now.time_ns += tick_ms * kMillisecondNs;
      for (begun_ms += step_ms > 0 ? tick_ms : 0; step_ms > 0 && begun_ms >= step_ms; ++now.work)
        begun_ms -= step_ms;
      now.waits += waits ? pace.tick_stride() : 0;
      now.imports += imports ? 1 : 0;
      changes += pace.advance(now) ? 1 : 0;
    }
  }
  [[nodiscard]] std::pair<int, int> strides() const {
    return {pace.tick_stride(), pace.sample_stride()};
  }

  Pace pace;
  Progress now{.time_ns = kSecondNs, .is_marked = true};
  int64_t begun_ms = 0;
  bool waits = false;
  bool imports = false;
  int changes = 0;
};

constexpr std::pair kFullRate{1, 1};
constexpr std::pair kLeastRate{4, 2};

TEST(Pace, FallsAsStepsStayTheSame) {
  for (const int64_t step_ms : {1, 30, 400}) {
    WatchedLoop loop;
    loop.run(400, step_ms);
    EXPECT_EQ(loop.strides(), kFullRate);
    loop.run(3000, step_ms);
    EXPECT_EQ(loop.strides(), std::pair(4, 1));
    loop.run(3000, step_ms);
    EXPECT_EQ(loop.strides(), kLeastRate);
    EXPECT_EQ(loop.changes, 0);
  }
}

TEST(Pace, ReturnsForAnOverdueStepAndThenGoesOn) {
  WatchedLoop loop;
  loop.run(20'000, 2);
  loop.run(80, 0);
  EXPECT_EQ(loop.strides(), kFullRate);
  loop.run(400, 0);
  EXPECT_EQ(loop.strides(), kFullRate);
  loop.run(1000, 2);
  EXPECT_EQ(loop.strides(), kLeastRate);
  EXPECT_EQ(loop.changes, 0);
}

TEST(Pace, StartsAnewAtAnotherSpeed) {
  WatchedLoop loop;
  loop.run(20'000, 2);
  loop.run(600, 4);
  EXPECT_EQ(loop.strides(), kFullRate);
  loop.run(3000, 4);
  EXPECT_EQ(loop.strides(), std::pair(4, 1));
  EXPECT_EQ(loop.changes, 1);
}

TEST(Pace, FallsForWorkThatKeepsNoOneSpeed) {
  WatchedLoop loop;
  for (int round = 0; round < 10; ++round) {
    loop.run(300, 1);
    loop.run(300, 10);
  }
  EXPECT_EQ(loop.strides(), kLeastRate);
}

TEST(Pace, KeepsAllSamplesUntilThereIsWork) {
  WatchedLoop loop;
  loop.run(20'000, 0);
  loop.run(3000, 2);
  EXPECT_EQ(loop.pace.sample_stride(), 1);
}

TEST(Pace, ReturnsForWaitsUntilTheyAreUsual) {
  WatchedLoop loop;
  for (int time = 0; time < 2; ++time) {
    loop.waits = false;
    loop.run(20'000, 2);
    loop.waits = true;
    loop.run(20, 2);
    EXPECT_EQ(loop.strides(), kFullRate);
    loop.run(900, 2);
    EXPECT_EQ(loop.pace.tick_stride(), 1);
    loop.run(2000, 2);
    EXPECT_EQ(loop.pace.tick_stride(), 2);
    loop.run(2000, 2);
    EXPECT_EQ(loop.strides(), kLeastRate);
  }
}

TEST(Pace, AnImportThatFailsInEachStepIsNoRunOfImports) {
  WatchedLoop loop;
  for (int step = 0; step < 50; ++step) {
    loop.run(20, 0);
    ++loop.now.imports;
    loop.run(4, 0);
    ASSERT_FALSE(loop.pace.is_importing());
    loop.run(20, 0);
    ++loop.now.work;
  }
}

TEST(Pace, ThinsALongRunOfImports) {
  WatchedLoop loop;
  loop.imports = true;
  loop.run(20, 0);
  EXPECT_EQ(loop.strides(), kFullRate);
  loop.run(3000, 0);
  EXPECT_EQ(loop.strides(), std::pair(4, 4));
  loop.imports = false;
  loop.run(16, 0);
  EXPECT_EQ(loop.strides(), std::pair(4, 1));
}

}  // namespace
}  // namespace gapscope::collector
