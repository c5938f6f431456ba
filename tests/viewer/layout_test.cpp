// Rows, level of detail, bands and the camera, with no window.
#include <gmock/gmock.h>

#include <random>

#include "tests/support/scene.h"
#include "viewer/model/bands.h"
#include "viewer/model/marks.h"
#include "viewer/model/step_bins.h"
#include "viewer/model/viewport.h"

namespace gapscope::viewer {
namespace {

using namespace analyzers;

using test::kUs;
using test::Scene;
using testing::ElementsAre;

constexpr BandHeights kHeights{20, 30, 10, 5, 1, 7};

size_t depth_of(const Part& part, EventIndex event) {
  return part.rows.locate(event).value_or(Rows::Location{SIZE_MAX}).row -
         part.rows.stack_of(part.timeline[event].track, Rows::Layer::events).first;
}

TEST(Rows, NestedAndCrossingEventsNeverShareARow) {
  Scene scene;
  scene.op("outer", 0, 100);
  scene.op("inner", 0, 50);
  scene.op("crossing", 40, 70);
  scene.op("later inner", 50, 10);
  scene.op("next", 100, 5);
  const Part part(std::move(scene.trace));
  std::array<size_t, 5> depths{};
  for (EventIndex event = 0; event < 5; ++event) depths[event] = depth_of(part, event);
  EXPECT_THAT(depths, ElementsAre(0, 1, 2, 1, 0));
}

TEST(Rows, WhatNestsTooDeeplyIsCountedAndReported) {
  Scene scene;
  for (int depth = 0; depth < 260; ++depth) scene.op("recursion", depth, 1000 - 2 * depth);
  const Job job = job_of(std::move(scene.trace));
  EXPECT_FALSE(job.parts[0]->rows.locate(259));
  EXPECT_THAT(job.overview.warnings, testing::Contains(testing::StartsWith("10 events nested")));
}

TEST(Rows, BlocksHoldEveryEventInViewOnceAndTheirNumberFollowsThePixels) {
  Scene scene;
  std::mt19937 random(1);
  const auto below = [&](uint32_t limit) { return static_cast<int64_t>(random() % limit); };
  int64_t end_us = 0;
  for (int i = 0; i < 20'000; ++i) {
    const int64_t duration_us = below(100) == 0 ? below(3000) : below(4);
    scene.op("op", end_us, duration_us);
    end_us += duration_us + 1 + (below(200) == 0 ? below(5000) : 0);
  }
  const Part part(std::move(scene.trace));
  const Rows& rows = part.rows;
  ASSERT_EQ(rows.row_count(), 1U);
  constexpr int64_t kFolds = 200;
  std::vector<Block> blocks;
  for (int64_t span_ns = end_us * kUs; span_ns > 10 * kUs; span_ns /= 3) {
    const int64_t start_ns = (end_us * kUs - span_ns) / 3;
    const Interval view{start_ns, start_ns + span_ns};
    rows.blocks_in(0, view, span_ns / kFolds, blocks);
    EXPECT_LE(blocks.size(), 2U * kFolds + 4);
    const Positions expected = rows.within(0, view);
    ASSERT_EQ(blocks.empty(), expected.empty());
    if (blocks.empty()) continue;
    EXPECT_LE(blocks.front().events.first, expected.first);
    EXPECT_GE(blocks.back().events.end, expected.end);
    Position next = blocks.front().events.first;
    for (const Block& block : blocks) {
      ASSERT_EQ(block.events.first, std::exchange(next, block.events.end));
      ASSERT_TRUE(block.events.count() == 1 || block.at.duration_ns() <= span_ns / kFolds);
      int64_t longest_ns = 0;
      for (Position at = block.events.first; at < block.events.end; ++at)
        longest_ns = std::max(longest_ns, rows.interval_at(at).duration_ns());
      ASSERT_EQ(rows.interval_at(block.longest).duration_ns(), longest_ns);
      ASSERT_EQ(block.at, (Interval{rows.interval_at(block.events.first).start_ns,
                                    rows.interval_at(block.events.end - 1).end_ns}));
    }
  }
}

TEST(Marks, CountAndFindAcrossWords) {
  const Marks marks(640, [](Position at) { return at == 0 || at == 63 || at == 64 || at == 639; });
  EXPECT_EQ(marks.count({0, 640}), 4U);
  EXPECT_EQ(marks.count({1, 64}), 1U);
  EXPECT_EQ(marks.first_in({65, 640}), 639U);
  EXPECT_EQ(marks.last_in({0, 639}), 64U);
  EXPECT_FALSE(marks.first_in({65, 639}));
}

TEST(Bands, StreamsFollowTheirThreadsAndDepthFollowsTheView) {
  Scene scene;
  scene.one_step(0, 1000);
  scene.op("aten::mm", 10, 50);
  scene.kernel(scene.launch(20), 30, 100);
  scene.host(EventKind::call, "train.py(1): main", 0, 900);
  scene.thread = scene.add_thread(101);
  scene.op("aten::stack", 500, 10);
  scene.add_thread(102);
  const Job job = job_of(std::move(scene.trace));
  std::vector<std::string> names;
  names.reserve(job.bands.size());
  for (const Band& band : job.bands) names.push_back(band.name);
  EXPECT_THAT(names, ElementsAre("Process 100", "Phases", "Ledger", "Main thread",
                                 "GPU 0, stream 7", "Thread 101", "Python calls"));

  const std::vector<PlacedBand> placed = place_bands(job, {0, 100 * kUs}, {}, kHeights);
  EXPECT_EQ(placed[3].rows, 3U);
  EXPECT_EQ(placed.size(), 6U);
  EXPECT_EQ(place_bands(job, {400 * kUs, 600 * kUs}, {}, kHeights).size(), 7U);
  for (size_t i = 1; i < placed.size(); ++i)
    EXPECT_GT(placed[i].top_px, placed[i - 1].top_px + placed[i - 1].height_px);
  EXPECT_EQ(place_bands(job, {200 * kUs, 300 * kUs}, {}, kHeights)[3].rows, 1U);
  EXPECT_EQ(place_bands(job, {0, 100 * kUs}, {3}, kHeights)[3].rows, 1U);
  EXPECT_EQ(place_bands(job, {0, 100 * kUs}, {0}, kHeights).size(), 1U);
  EXPECT_EQ(place_bands(job, {2000 * kUs, 3000 * kUs}, {}, kHeights).size(), 1U);
}

TEST(Bands, AThreadIsUnrecordedBetweenWindowsAndAGpuIsNot) {
  Scene scene;
  scene.one_step(0, 1000);
  scene.kernel(scene.launch(20), 30, 100);
  scene.trace.capture.windowed = true;
  scene.trace.windows = {{scene.process, 0, 200 * kUs}, {scene.process, 600 * kUs, 700 * kUs}};
  const TrackId stream = scene.stream(7);
  const Part part(std::move(scene.trace));
  EXPECT_THAT(unrecorded_in(part, scene.thread, {0, 5000 * kUs}, 1),
              ElementsAre(Interval{200 * kUs, 600 * kUs}, Interval{700 * kUs, 1000 * kUs}));
  EXPECT_THAT(unrecorded_in(part, stream, {0, 5000 * kUs}, 1), testing::IsEmpty());
}

TEST(Bands, IntervalsFoldOnlyAcrossSmallGaps) {
  std::vector<Interval> intervals;
  for (int64_t ns = 0; ns < 10'000; ns += 2) intervals.push_back({ns, ns + 1});
  intervals.push_back({20'000, 20'001});
  EXPECT_THAT(folded_intervals(intervals, {0, 30'000}, 100),
              ElementsAre(Interval{0, 9999}, Interval{20'000, 20'001}));
  EXPECT_EQ(folded_intervals(intervals, {0, 10}, 0).size(), 5U);
}

TEST(Camera, ZoomKeepsTheAnchorToTheNanosecondOnAnEpochClock) {
  constexpr int64_t kEpochNs = 1'700'000'000'000'000'001;
  Camera camera;
  camera.set_bounds({kEpochNs, kEpochNs + 1'000'000});
  camera.go_to({kEpochNs + 1000, kEpochNs + 1400});
  camera.zoom(0.5, 0.25);
  EXPECT_EQ(camera.wanted(), (Interval{kEpochNs + 1050, kEpochNs + 1250}));
  EXPECT_DOUBLE_EQ((Viewport{camera.wanted(), 1000}.x_of(kEpochNs + 1101)), 255);
  for (int frame = 0; frame < 200; ++frame) camera.advance(0.016);
  EXPECT_FALSE(camera.is_moving());
}

TEST(Camera, StaysWithinItsBoundsAndComesBackFromTheDeepestZoom) {
  Camera camera;
  camera.set_bounds({-kTimeLimitNs + 1, kTimeLimitNs - 1});
  camera.zoom(HUGE_VAL, 0.5);
  const Interval whole = camera.wanted();
  camera.pan(1e9);
  EXPECT_EQ(camera.wanted(), whole);
  EXPECT_FALSE(ticks_of({whole, 1000}, -kTimeLimitNs + 1, 100).empty());
  camera.zoom(0, 1);
  const int64_t deepest_ns = camera.wanted().duration_ns();
  camera.zoom(1.01, 1);
  EXPECT_GT(deepest_ns, 0);
  EXPECT_GT(camera.wanted().duration_ns(), deepest_ns);
}

TEST(Ruler, LabelsStayShortAtAnyZoom) {
  const auto labels = [](Interval time) {
    std::vector<std::string> all;
    for (const Tick& tick : ticks_of({time, 300}, 0, 100)) all.push_back(tick.label);
    return all;
  };
  EXPECT_THAT(labels({0, 1'500'000}), ElementsAre("0", "500 us", "1.0 ms"));
  EXPECT_THAT(labels({12'000'001'500, 12'000'004'500}),
              ElementsAre("12.000002 s", "+1 us", "+2 us"));
}

TEST(StepBins, OneSlowStepAmongManyKeepsItsPlace) {
  std::vector<StepSummary> steps(50'000);
  int64_t now_ns = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const int64_t start_ns = std::exchange(now_ns, now_ns + (i == 31'337 ? 9000 : 100));
    steps[i].at = {start_ns, now_ns};
    steps[i].own_ns = steps[i].ledger[Category::compute] = now_ns - start_ns;
  }
  const StepBins bins(steps);
  StepBin all;
  for (const StepBin& bin : bins.grouped(400)) {
    EXPECT_EQ(bin.first, all.count);
    all += bin;
  }
  EXPECT_EQ(all.slowest, 31'337U);
  EXPECT_EQ(all.sum.total_ns(), now_ns);
  EXPECT_EQ(all.own_ns, now_ns);
  EXPECT_EQ(bins.ceiling_ns(), 300);
}

}  // namespace
}  // namespace gapscope::viewer
