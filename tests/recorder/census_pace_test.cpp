#include "collector/jax/census_pace.h"

#include <gtest/gtest.h>

namespace gapscope::collector::jax {
namespace {

/// A program with a call every 0.5 ms, whose censuses cost 0.1 ms and 1 us for each array.
struct PacedLoop {
  static constexpr int64_t kMebibyte = 1 << 20;

  void run(int64_t duration_ns, int64_t bytes = 0) {
    for (const int64_t end_ns = now_ns + duration_ns; now_ns < end_ns; now_ns += 500'000) {
      pace.advance(now_ns, arrays);
      const int64_t cost_ns = 100'000 + 1000 * arrays;
      if (pace.after_allocating(bytes, false) == CensusExtent::full) {
        pace.pay_for_large(CensusExtent::full, bytes, cost_ns, bytes);
      } else if (pace.admits_regular()) {
        pace.pay_for_regular(cost_ns, bytes);
      } else {
        continue;
      }
      ++censuses;
      spent_ns += cost_ns;
    }
  }

  int64_t arrays = 0;
  CensusPace pace;
  int64_t now_ns = 1'000'000'000;
  int64_t censuses = 0;
  int64_t spent_ns = 0;
};

TEST(CensusPace, AShortLoopAfterACompileGetsEnoughToTellGrowth) {
  PacedLoop loop{.arrays = 100};
  loop.pace.advance(loop.now_ns, loop.arrays);
  loop.pace.note_compile();
  loop.run(200'000'000);
  EXPECT_GE(loop.censuses, 15);
}

TEST(CensusPace, ItsShareHoldsHoweverManyArraysAreAlive) {
  for (const int64_t arrays : {10, 1000, 50'000}) {
    PacedLoop loop{.arrays = arrays};
    loop.run(300'000'000'000, 100 * PacedLoop::kMebibyte);
    EXPECT_LE(loop.spent_ns, 900'000'000 + 10'000'000) << arrays;
    EXPECT_GE(loop.censuses, 8) << arrays;
  }
}

TEST(CensusPace, ALoopOfLargeCallsHidesNoLargerOne) {
  PacedLoop loop{.arrays = 100};
  loop.run(1'000'000'000, 100 * PacedLoop::kMebibyte);
  EXPECT_EQ(loop.pace.after_allocating(800 * PacedLoop::kMebibyte, false), CensusExtent::full);
}

TEST(CensusPace, ACrowdThatIsNotPaidForLeavesOnlyAGlance) {
  PacedLoop loop{.arrays = 50'000};
  loop.run(1'000'000'000);
  EXPECT_EQ(loop.censuses, 0);
  EXPECT_EQ(loop.pace.after_allocating(800 * PacedLoop::kMebibyte, true), CensusExtent::glance);
  EXPECT_EQ(loop.pace.after_allocating(2 * PacedLoop::kMebibyte, true), CensusExtent::none);
}

}  // namespace
}  // namespace gapscope::collector::jax
