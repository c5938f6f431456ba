#include <gtest/gtest.h>

#include "analyzers/analyze.h"
#include "analyzers/ledger/sample_weights.h"
#include "analyzers/timeline/nearby_samples.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

/// 1.6 s at line 3 with every sample, and three times as long at line 4 with one in four.
Scene thinly_sampled() {
  Scene s;
  s.clock(0, 0);
  for (int64_t at = 4000; at <= 1'600'000; at += 4000) s.sample(at, Activity::user_python, 3);
  for (int64_t at = 1'616'000; at <= 6'400'000; at += 16'000) {
    for (uint32_t row = 0; row < kMostSampleRows; ++row) s.sample(at, Activity::user_python, 4);
  }
  s.clock(6'400'001, 6'400'001);
  return s;
}

TEST(SampleRows, WeighAsManyButCountAsOne) {
  const Report report = analyze(thinly_sampled().trace);
  EXPECT_NEAR(us_at(report.steady, 3, Category::user_code), 1'600'000, 5000);
  EXPECT_NEAR(us_at(report.steady, 4, Category::user_code), 4'800'000, 5000);
  EXPECT_EQ(report.capture.samples, 700);
}

TEST(SampleRows, ReachFurtherAndKeepTheUsualWeight) {
  const Scene s = thinly_sampled();
  const Timeline timeline(s.trace);
  EXPECT_EQ(nominal_weights(timeline, s.process).running_ns, 4000 * kUs);
  EXPECT_NE(sample_around(timeline.samples(s.thread), 1'624'000 * kUs), nullptr);
  EXPECT_EQ(sample_around(timeline.samples(s.thread), 1000 * kUs), nullptr);
}

}  // namespace
}  // namespace gapscope::test
