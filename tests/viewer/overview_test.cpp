// The ledger at each instant, and the overview that a trace stores.
#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "formats/load.h"
#include "tests/support/files.h"
#include "tests/support/program.h"
#include "trace/store/writer.h"
#include "viewer/model/job.h"
#include "viewer/overview/stored_overview.h"

namespace gapscope::viewer {
namespace {

using namespace analyzers;
using namespace formats;

using test::kUs;
using test::Program;

TEST(Overview, HasOneRankForTrialsThatFollowOneAnother) {
  test::Scene scene;
  for (const int64_t trial : {0, 1}) {
    if (trial > 0) scene.add_process(50);
    scene.one_step(1000 * trial, 100);
    scene.op("aten::mm", 1000 * trial + 10, 80);
  }
  const Job job = job_of(std::move(scene.trace));
  ASSERT_EQ(job.overview.ranks.size(), 1);
  EXPECT_EQ(job.overview.ranks[0].steps.size(), 2);
  EXPECT_EQ(job.overview.ranks[0].pid, job.report.ranks[0].pid);
}

Program training(bool has_device) {
  Program program;
  program.has_device = has_device;
  program.repeat(12, [&] {
    program.spend(200, Activity::user_python, 3);
    program.matmul(4, 300);
    test::Tensor x = program.old(1 << 22);
    for (const char* name : {"aten::mul", "aten::add", "aten::tanh"})
      x = program.run(name, 5, {x}, 200);
    if (has_device) program.move(6, CopyDirection::DtoH, 1 << 20, 80);
  });
  return program;
}

void expect_lane_to_agree_with_report(const Job& job, double tolerance) {
  Ledger lanes;
  for (size_t rank = 0; rank < job.overview.ranks.size(); ++rank)
    lanes += job.ledger_during(rank, job.extent);
  EXPECT_EQ(lanes.total_ns(), job.report.steady_ns);
  for (const Category category : all_values<Category>()) {
    EXPECT_NEAR(lanes[category], job.report.steady.ledger[category],
                tolerance * job.report.steady_ns)
        << name_of(category);
  }
}

TEST(LedgerLane, AgreesWithTheReportOnTheCpuAndWithAGpu) {
  for (const bool has_device : {false, true}) {
    const Job job = job_of(training(has_device).trace);
    EXPECT_GT(job.report.steady.ledger[Category::fusion_gap], job.report.steady_ns / 10);
    expect_lane_to_agree_with_report(job, 0.01);
    for (const StepSummary& step : job.overview.ranks.at(0).steps)
      EXPECT_EQ(step.ledger.total_ns(), step.at.duration_ns());
  }
}

TEST(LedgerLane, AgreesWithTheReportOnRealRecordings) {
  const char* folder = std::getenv("GAPSCOPE_TEST_TRACES");
  if (folder == nullptr) GTEST_SKIP() << "GAPSCOPE_TEST_TRACES is not set";
  for (const char* name : {"kineto_a100_alexnet.json.gz", "kineto_v100_dlrm_rank3.json.gz",
                           "jax_mi300x_conv.xplane.pb.gz"}) {
    SCOPED_TRACE(name);
    expect_lane_to_agree_with_report(job_of(load_trace(std::filesystem::path(folder) / name)),
                                     1e-4);
  }
}

TEST(LedgerLane, ChargesAWaitToTheKernelAndPutsThePathOnItsStream) {
  test::Scene scene;
  scene.one_step(0, 1000);
  scene.kernel(scene.launch(10), 20, 900);
  scene.call("cudaStreamSynchronize", 30, 895);
  const TrackId stream = scene.stream(7);
  const Job job = job_of(std::move(scene.trace));
  EXPECT_EQ(job.ledger_during(0, {100 * kUs, 900 * kUs})[Category::compute], 800 * kUs);
  EXPECT_EQ(job.ledger_during(0, {0, 10 * kUs})[Category::framework_overhead], 10 * kUs);
  const auto& path = job.parts[0]->ranks[0]->over_time.path;
  EXPECT_EQ(covered_ns(path.at(stream), {100 * kUs, 900 * kUs}), 800 * kUs);
  EXPECT_EQ(covered_ns(path.at(scene.thread), {100 * kUs, 900 * kUs}), 0);
}

TEST(LedgerLane, ARareStallShowsInItsOwnStepOnly) {
  Program program;
  int number = 0;
  program.repeat(40, [&] {
    program.spend(14, Activity::user_python, 3);
    if (number++ == 25) program.spend(5000, Activity::io, 3);
    program.matmul(4, 100);
  });
  const Job job = job_of(std::move(program.trace));
  const std::vector<StepSummary>& steps = job.overview.ranks.at(0).steps;
  EXPECT_NEAR(steps.at(25).ledger[Category::wait], 5000 * kUs, 100 * kUs);
  EXPECT_LT(steps.at(24).ledger[Category::wait], 2 * kUs);
  EXPECT_NE(typical_step(steps), 25U);
}

TEST(LedgerLane, AnyRangeAddsUpAcrossCheckpointsAndVeryLongPieces) {
  constexpr int64_t kDayNs = int64_t{86'400} * 1'000'000'000;
  Pieces pieces;
  for (int i = 0; i < 1000; ++i)
    pieces.append(10, pure(i % 2 == 0 ? Category::gc : Category::wait));
  pieces.append(kDayNs, pure(Category::compile));
  const LedgerLane lane(100, std::move(pieces), {});
  EXPECT_EQ(lane.during({105, 5105})[Category::gc], 2500);
  EXPECT_EQ(lane.during({0, 2 * kDayNs})[Category::compile], kDayNs);
  EXPECT_EQ(lane.during({0, 100}), Ledger{});
}

TEST(Overview, TheTypicalStepIsOneWhoseOperatorsWereRecorded) {
  std::vector<StepSummary> steps = {
      {{0, 10}}, {{10, 20}}, {{20, 33}, 20, true}, {{33, 43}}, {{43, 90}, 43, true}};
  for (StepSummary& step : steps) step.own_ns = step.at.duration_ns();
  EXPECT_EQ(typical_step(steps), 2U);
  steps[2].apart_ns = 1;
  EXPECT_EQ(typical_step(steps), 4U);
}

TEST(Overview, ReadsBackAsStoredAndIsIgnoredOnceStaleOrDamaged) {
  const test::ScratchFolder folder;
  const std::filesystem::path file = folder / "run.db";
  Trace trace = training(true).trace;
  save_trace(trace, file);
  EXPECT_FALSE(read_overview(file));
  const Report report = analyze(trace);
  for (const char* damage : {"DELETE FROM spans WHERE id = (SELECT max(id) FROM spans)",
                             "UPDATE summary SET answer = '{'",
                             "UPDATE step_summaries SET gc_ns = -1", "DROP TABLE step_summaries"}) {
    save_trace(trace, file);
    store_overview(trace, report, file);
    ASSERT_TRUE(read_overview(file));
    sqlite::Database(file, sqlite::Database::Mode::write).execute(damage);
    EXPECT_FALSE(read_overview(file)) << damage;
  }
  store_overview(trace, report, file);
  const Overview fresh = job_of(std::move(trace)).overview;
  EXPECT_FALSE(fresh.findings.empty());
  EXPECT_EQ(read_overview(file), fresh);
}

}  // namespace
}  // namespace gapscope::viewer
