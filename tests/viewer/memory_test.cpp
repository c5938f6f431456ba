// Memory on the timeline.
#include <gmock/gmock.h>

#include "tests/support/scene.h"
#include "viewer/model/bands.h"

namespace gapscope::viewer {
namespace {

using test::kUs;
using testing::ElementsAre;

Job job_with_memory() {
  test::Scene scene;
  scene.one_step(0, 1000);
  scene.op("aten::mm", 30, 200);
  const MemoryLog gpu{
      .process = scene.process,
      .device = "cuda:0",
      .framework = "torch",
      .peak_ns = 650 * kUs,
      .peak_bytes = 900,
      .limit_bytes = 4000,
      .failure = MemoryFailure{.time_ns = 700 * kUs, .line = 1},
      .lines = {{}, {"/src/train.py", 4}, {"/src/train.py", 9}},
      .owners = {{.line = 1, .peak_bytes = 100}, {.line = 2, .peak_bytes = 600}},
      .readings = {{100 * kUs, 200 * kUs, 100, 500, 2000}, {600 * kUs, 700 * kUs, 500, 900, 2000}}};
  MemoryLog other = gpu;
  other.framework = "jax";
  scene.trace.memory = {gpu,
                        other,
                        {.process = scene.process, .device = "cpu"},
                        {.process = scene.process,
                         .device = std::string(kWholeProcess),
                         .readings = {{-500 * kUs, -400 * kUs, 1, 99'000},
                                      {-300 * kUs, 5000 * kUs, 5000, 5000, 77'000, 1000}}}};
  return job_of(std::move(scene.trace));
}

TEST(MemoryRow, EachLogWithReadingsHasATrackThatFolds) {
  const Job job = job_with_memory();
  std::vector<std::pair<std::string, float>> tracks;
  for (const PlacedBand& place :
       place_bands(job, job.extent, {job.bands.size() - 1}, {.row_px = 10})) {
    if (job.bands[place.band].kind == Band::Kind::memory)
      tracks.emplace_back(job.bands[place.band].name, place.height_px);
  }
  EXPECT_THAT(tracks, ElementsAre(testing::Pair("Memory, cuda:0, torch", 30),
                                  testing::Pair("Memory, cuda:0, jax", 30),
                                  testing::Pair("Memory, process", 10)));
}

TEST(MemoryRow, TheCaptionHasTheLevelOfAGapAndTheOwnersOfThePeak) {
  const Job job = job_with_memory();
  const MemoryRow& row = job.parts[0]->memory[0];
  EXPECT_FALSE(row.caption_of({0, 100 * kUs}));
  EXPECT_FALSE(row.caption_of({700 * kUs, 1000 * kUs}));
  const MemoryRow::Caption gap = row.caption_of({300 * kUs, 301 * kUs}).value();
  EXPECT_EQ(gap.heading, "Memory, cuda:0, torch: 500 B");
  EXPECT_THAT(gap.lines, ElementsAre("In tensors, over 400 us", "Reserved: 2.00 kB",
                                     "Limit of the device: 4.00 kB"));
  const MemoryRow::Caption peak = row.caption_of({610 * kUs, 611 * kUs}).value();
  EXPECT_EQ(peak.heading, "Memory, cuda:0, torch: 500 B to 900 B");
  EXPECT_THAT(std::span(peak.lines).subspan(3),
              ElementsAre("The peak is here", "    600 B from train.py:9",
                          "    100 B from train.py:4", "Memory ran out here, at train.py:4"));
}

TEST(MemoryRow, AProcessShowsItsWorkersAndOnlyItsLifetime) {
  const Job job = job_with_memory();
  const MemoryRow& row = job.parts[0]->memory[3];
  EXPECT_EQ(row.highest_bytes(), 6000);
  EXPECT_THAT(row.caption_of({kUs, 2 * kUs}).value().lines,
              testing::Contains("With its workers: 6.00 kB"));
  EXPECT_THAT(row.within({1000 * kUs, 2000 * kUs}), testing::IsEmpty());
}

}  // namespace
}  // namespace gapscope::viewer
