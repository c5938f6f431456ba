#include "collector/cupti/window_plan.h"

#include <gtest/gtest.h>

#include "base/numbers.h"

namespace gapscope::collector::cupti {
namespace {

/// When the window begins and ends, in ms, for marked steps that follow a start-up of 30 s.
std::pair<int64_t, int64_t> window_ms(int64_t step_ms) {
  constexpr int64_t kStartUpMs = 30'000;
  WindowPlan plan;
  int64_t now_ms = 0;
  const auto next = [&] {
    now_ms += 100;
    return ProgramState{now_ms * kMillisecondNs, now_ms,
                        std::max<int64_t>(0, now_ms - kStartUpMs) / step_ms};
  };
  while (!plan.begins(next())) {
  }
  const int64_t begin_ms = now_ms;
  plan.note_first_work(next());
  while (!plan.has_enough(next())) {
  }
  return {begin_ms - kStartUpMs, now_ms - kStartUpMs};
}

TEST(WindowPlan, WaitsForTheWarmUpAndHoldsASecondAndEightSteps) {
  EXPECT_EQ(window_ms(2), std::pair(1100L, 2200L));
  EXPECT_EQ(window_ms(500), std::pair(4000L, 8000L));
}

TEST(WindowPlan, TakesSteadyOperatorsForSteps) {
  WindowPlan plan;
  EXPECT_FALSE(plan.begins({kSecondNs, 100}));
  EXPECT_FALSE(plan.begins({60 * kSecondNs, 9000, 0, kSecondNs}));
  EXPECT_TRUE(plan.begins({61 * kSecondNs, 9900, 0, 2 * kSecondNs}));
}

TEST(WindowPlan, RecordsASilentProgramUntilItIsDue) {
  WindowPlan plan;
  EXPECT_FALSE(plan.begins({kSecondNs, 100}));
  EXPECT_FALSE(plan.begins({10 * kSecondNs, 100}));
  EXPECT_TRUE(plan.begins({11 * kSecondNs, 100}));
  EXPECT_FALSE(plan.is_due({90 * kSecondNs, 100}));
  EXPECT_TRUE(plan.is_due({99 * kSecondNs, 9900, 0, 2 * kSecondNs}));
}

TEST(DeviceLoad, CountsOverlappingWorkOnce) {
  DeviceLoad load;
  load.add(0, 0);
  EXPECT_FALSE(load.has_work());
  load.add(100, 200);
  load.add(150, 300);
  load.add(160, 170);
  load.add(500, 600);
  EXPECT_DOUBLE_EQ(load.busy_share(), 0.6);
}

}  // namespace
}  // namespace gapscope::collector::cupti
