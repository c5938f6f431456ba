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
  WindowPlan by_marks(true);
  for (int64_t second = 1; second <= 60; ++second) {
    const ProgramState now{second * kSecondNs, 100 * second, 0, second / 30 * kSecondNs};
    EXPECT_EQ(plan.begins(now), second == 60);
    EXPECT_FALSE(by_marks.is_due(now));
  }
}

TEST(WindowPlan, DoesNotTakeLongImportsForSteps) {
  WindowPlan plan;
  EXPECT_FALSE(plan.begins({3 * kSecondNs, 100}));
  EXPECT_FALSE(plan.begins({7 * kSecondNs, 220, 0, 4 * kSecondNs}));
}

TEST(WindowPlan, RecordsASilentProgramUntilItIsDue) {
  WindowPlan plan;
  EXPECT_FALSE(plan.begins({kSecondNs, 100}));
  EXPECT_FALSE(plan.begins({10 * kSecondNs, 100}));
  EXPECT_TRUE(plan.begins({11 * kSecondNs, 100}));
  EXPECT_FALSE(plan.is_due({90 * kSecondNs, 100}));
  for (int64_t second = 91; second < 99; ++second) plan.is_due({second * kSecondNs, second * 9});
  EXPECT_TRUE(plan.is_due({99 * kSecondNs, 9900, 0, 2 * kSecondNs}));
}

/// A thousand kernels, delivered after the copy that follows them.
bool is_slowed(uint64_t period_ns, uint64_t kernel_ns) {
  DeviceLoad load;
  load.add(1001 * period_ns, 1001 * period_ns + 1000);
  for (uint64_t n = 1; n <= 1000; ++n) load.add(n * period_ns, n * period_ns + kernel_ns);
  return load.is_slowed_by_recording();
}

TEST(DeviceLoad, RecordingSlowsOnlyFrequentLaunchesToAnIdleDevice) {
  EXPECT_TRUE(is_slowed(30'000, 3000));
  EXPECT_FALSE(is_slowed(30'000, 29'500));
  EXPECT_FALSE(is_slowed(500'000, 3000));
  EXPECT_FALSE(DeviceLoad().is_slowed_by_recording());
}

}  // namespace
}  // namespace gapscope::collector::cupti
