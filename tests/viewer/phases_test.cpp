// Phases in the answer and on the timeline, and steps without what lies between them.
#include <gmock/gmock.h>

#include <random>

#include "analyzers/analyze.h"
#include "base/json.h"
#include "base/quantities.h"
#include "tests/support/files.h"
#include "tests/support/scene.h"
#include "trace/store/summaries.h"
#include "trace/store/writer.h"
#include "viewer/model/job.h"
#include "viewer/model/step_bins.h"
#include "viewer/model/step_words.h"
#include "viewer/overview/stored_overview.h"

namespace gapscope::viewer {
namespace {

using namespace analyzers;

using test::kUs;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::StartsWith;

/// Three times 30 steps of 1.1 ms, each time followed by an evaluation of 50 ms.
Trace three_epochs() {
  test::Scene scene;
  int64_t now_us = 0;
  for (int epoch = 0; epoch < 3; ++epoch) {
    for (int step = 0; step < 30; ++step, now_us += 1100) {
      scene.op("aten::mm", now_us, 400, 1);
      scene.scope(Role::training_pass, "Net (Net)", now_us, 400, 1);
      scene.scope(Role::backward, "backward", now_us + 400, 600, 2);
      scene.host(EventKind::range, "Optimizer.step#SGD.step", now_us + 1000, 100, 3);
    }
    for (int call = 0; call < 50; ++call, now_us += 1000) {
      scene.op("aten::mm", now_us, 1000, 9);
      scene.scope(Role::inference_pass, "Net (Net)", now_us, 1000, 9);
    }
  }
  return std::move(scene.trace);
}

TEST(Answer, HasThePhasesOfTheReportAndThenItsLedgerInAll) {
  const Job job = job_of(three_epochs());
  const Overview& overview = job.overview;
  std::vector<std::pair<std::string, int64_t>> phases_us;
  phases_us.reserve(overview.phases.size());
  for (const PhaseShare& phase : overview.phases)
    phases_us.emplace_back(phase.name, phase.ledger.total_ns() / kUs);
  ASSERT_THAT(phases_us, ElementsAre(FieldsAre("eval", 150'000), FieldsAre("backward", 54'000),
                                     FieldsAre("forward", 36'000), FieldsAre("optimizer", 9000)));
  EXPECT_EQ(overview.phases[0].repeats, "3 x 50.0 ms");
  EXPECT_EQ(overview.run_ns, 249'000 * kUs);
  EXPECT_THAT(overview.totals_heading, StartsWith("Why, in the " + duration(job.report.steady_ns)));
  EXPECT_EQ(overview.ledger_divisor(), 1);
}

TEST(Answer, GivesAStepsMeanOnlyIfNothingLiesBetweenTheSteps) {
  test::Scene scene;
  for (int64_t start_us = 0; start_us < 12'000; start_us += 1000) {
    scene.one_step(start_us, 1000);
    scene.op("aten::mm", start_us + 10, 900);
  }
  Report report = analyze(scene.trace);
  const Overview plain = overview_of(report, {});
  EXPECT_THAT(plain.phases, IsEmpty());
  EXPECT_FALSE(plain.gives_totals());
  EXPECT_EQ(plain.ledger_divisor(), report.step_count());
  report.ranks[0].steps.apart_ns = 100 * kUs;
  EXPECT_TRUE(overview_of(report, {}).gives_totals());
}

TEST(Answer, IsStoredWithItsPhasesAndTheStepsOwnTimes) {
  const test::ScratchFolder folder;
  const Trace trace = three_epochs();
  save_trace(trace, folder / "run.db");
  store_overview(trace, analyze(trace), folder / "run.db");
  EXPECT_EQ(read_overview(folder / "run.db"), job_of(three_epochs()).overview);
}

TEST(Answer, OfATraceFromBeforePhasesIsReadWithoutThem) {
  const test::ScratchFolder folder;
  const std::filesystem::path file = folder / "run.db";
  const Trace trace = three_epochs();
  save_trace(trace, file);
  store_overview(trace, analyze(trace), file);
  std::vector<std::string> columns = {"rank",   "pid",           "start_ns",
                                      "end_ns", "host_start_ns", "detailed"};
  for (const Category category : all_values<Category>())
    columns.push_back(std::string(name_of(category)) + "_ns");
  SummaryRows rows = read_summaries(file, columns).value_or(SummaryRows{});
  nlohmann::json answer = parse_json(rows.answer);
  for (const char* key : {"phases", "run_ns", "rank_count", "totals_heading", "step_unit"})
    ASSERT_EQ(answer.erase(key), 1U) << key;
  rows.answer = dump_json(answer);
  write_summaries(file, std::ssize(trace.events), columns, rows);

  const Overview old = read_overview(file).value_or(Overview{});
  ASSERT_EQ(old.ranks.size(), 1U);
  EXPECT_THAT(old.phases, IsEmpty());
  EXPECT_EQ(old.ledger_divisor(), old.step_count);
  for (const StepSummary& step : old.ranks[0].steps) EXPECT_EQ(step.own_ns, step.at.duration_ns());
}

TEST(Strip, AnEvaluationMakesNoStepSlow) {
  const Job job = job_of(three_epochs());
  const std::vector<StepSummary>& steps = job.overview.ranks.at(0).steps;
  for (const StepSummary& step : steps) {
    EXPECT_EQ(step.own_ns, job.report.steps().median_ns);
    EXPECT_EQ(step.ledger.total_ns(), step.own_ns);
  }
  const StepBins bins(steps);
  EXPECT_THAT(bins.grouped(7),
              testing::Each(testing::Field(&StepBin::slowest_ns, bins.ceiling_ns())));
  EXPECT_EQ(bins.grouped(1).at(0).mean_ns(), 1100 * kUs);
  EXPECT_THAT(step_notes(steps[typical_step(steps)]), IsEmpty());
  EXPECT_THAT(step_notes(steps[step_at(steps, 60'000 * kUs)]),
              ElementsAre(StartsWith("Without 50.0 ms")));
}

TEST(Strip, ARequestHasItsLatencyThoughOthersOverlapIt) {
  test::Scene scene;
  const std::array threads = {scene.thread, scene.add_thread(101)};
  for (int64_t i = 0; i < 20; ++i) {
    scene.thread = threads.at(i % 2);
    scene.scope(Role::request, "request", 1000 * i, 1900);
    scene.scope(Role::inference_pass, "Net (Net)", 1000 * i + 100, 1700, 9);
  }
  const Job job = job_of(std::move(scene.trace));
  const StepSummary& last = job.overview.ranks.at(0).steps.back();
  EXPECT_EQ(last.own_ns, 1900 * kUs);
  EXPECT_THAT(step_notes(last), ElementsAre(testing::HasSubstr("of the 1.00 ms between")));
  EXPECT_EQ(step_name(job.overview, 2), "Request 3");
  EXPECT_TRUE(job.overview.gives_totals());
}

TEST(PhaseRow, NamesEachStretchAndSharesOutThoseTooShortToDraw) {
  const Job job = job_of(three_epochs());
  const PhaseRow& row = job.parts[0]->ranks[0]->phases;
  const auto captions = [&](Interval view, int64_t fold_ns) {
    std::vector<PhaseCaption> all;
    for (const PhaseBlock& block : row.blocks_in(view, fold_ns))
      all.push_back(caption_of(row, block));
    return all;
  };
  EXPECT_THAT(
      captions({1200 * kUs, 2200 * kUs}, kUs),
      ElementsAre(FieldsAre("forward: 400 us", IsEmpty()), FieldsAre("backward: 600 us", IsEmpty()),
                  FieldsAre("optimizer: 100 us", IsEmpty())));
  EXPECT_THAT(captions({0, 80'000 * kUs}, 40'000 * kUs),
              ElementsAre(FieldsAre("Phases in these 33.0 ms",
                                    ElementsAre("55% backward", "36% forward", "9.1% optimizer")),
                          FieldsAre("eval: 50.0 ms", IsEmpty())));
  EXPECT_THAT(captions({300'000 * kUs, 400'000 * kUs}, kUs), IsEmpty());
}

TEST(PhaseRow, JoinsPiecesOfOnePhaseAndMayBeEmpty) {
  const PhaseRow row({{{"a", 0}, {"b", 1}}, {{{0, 5}, 0}, {{5, 9}, 0}, {{9, 20}, 1}}});
  const std::vector<PhaseBlock> blocks = row.blocks_in({0, 20}, 0);
  ASSERT_EQ(blocks.size(), 2U);
  EXPECT_THAT(caption_of(row, blocks[0]),
              FieldsAre("a: 9 ns", ElementsAre(StartsWith("Only samples"))));
  EXPECT_THAT(PhaseRow(PhaseLane{}).blocks_in({0, 20}, 0), IsEmpty());
}

TEST(PhaseRow, BlocksCoverTheViewWithExactTimesAndTheirNumberFollowsThePixels) {
  PhaseLane lane{{{"a"}, {"b"}, {"c"}}};
  std::mt19937 random(1);
  int64_t end_ns = 0;
  for (uint32_t i = 0; i < 32 * 600; ++i) {
    const int64_t length_ns = 1 + static_cast<int64_t>(random() % (i % 500 == 0 ? 50'000 : 100));
    lane.spans.push_back({{end_ns, end_ns + length_ns}, i % 3});
    end_ns += length_ns;
  }
  const PhaseRow row(lane);
  constexpr int64_t kFolds = 50;
  std::vector<int64_t> times_ns;
  for (int64_t span_ns = end_ns; span_ns > kFolds; span_ns /= 3) {
    const Interval view{(end_ns - span_ns) / 3, (end_ns - span_ns) / 3 + span_ns};
    const int64_t fold_ns = span_ns / kFolds + 1;
    const std::vector<PhaseBlock> blocks = row.blocks_in(view, fold_ns);
    ASSERT_FALSE(blocks.empty());
    EXPECT_LE(std::ssize(blocks), 2 * kFolds + 4);
    EXPECT_TRUE(blocks.front().at.holds(view.start_ns));
    int64_t next_ns = blocks.front().at.start_ns;
    for (const PhaseBlock& block : blocks) {
      ASSERT_EQ(block.at.start_ns, std::exchange(next_ns, block.at.end_ns));
      ASSERT_TRUE(block.count() == 1 || block.at.duration_ns() <= fold_ns);
      std::vector<int64_t> expected_ns(3);
      for (size_t i = block.first; i < block.end; ++i)
        expected_ns[i % 3] += lane.spans[i].at.duration_ns();
      row.times_in(block, times_ns);
      ASSERT_EQ(times_ns, expected_ns);
    }
    EXPECT_GE(next_ns, view.end_ns);
  }
}

}  // namespace
}  // namespace gapscope::viewer
