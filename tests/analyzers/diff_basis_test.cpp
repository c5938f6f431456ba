// What a diff compares, where the steps of two runs are or are not the same thing.
#include <gmock/gmock.h>

#include "analyzers/diff/diff.h"
#include "base/numbers.h"
#include "render/diff/diff.h"
#include "render/render.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

void add_phase_ms(Report& report, std::string_view name, int64_t count, int64_t ms) {
  PhaseTime& phase = report.phases[std::string(name)];
  phase.count += count;
  phase.ledger[Category::compute] += ms * kMillisecondNs;
}

/// A loop whose time is all at `line`, and whose steps end at the next one.
Report loop_report(StepSource source, std::string unit, int64_t steps, int64_t ms,
                   int32_t line = 10) {
  Report report;
  report.steady_ns = report.steady.ledger[Category::compute] = ms * kMillisecondNs;
  const std::string work = "model" + std::to_string(line) + "(x)";
  report.steady.lines[{"train.py", line, "main", work}] = report.steady.ledger;
  report.steady.operators[""] = report.steady.ledger;
  report.ranks.emplace_back().steps = {.count = steps,
                                       .source = source,
                                       .unit = std::move(unit),
                                       .place = {"train.py", line + 1, "main", "optimizer.step()"}};
  add_phase_ms(report, kSetupPhase, 1, 100);
  add_phase_ms(report, kForwardPhase, steps, ms);
  return report;
}

Report training_report(int64_t steps, int64_t ms, int32_t line = 10) {
  return loop_report(StepSource::optimizer, "optimizer step", steps, ms, line);
}

Report period_report(int64_t steps, int64_t ms) {
  return loop_report(StepSource::period, "step", steps, ms);
}

std::string diff_text(const Diff& diff) {
  return render::render(diff, render::Format::markdown, "a", "b");
}

TEST(LikeWithLike, DifferentUnitsAreComparedByTheRun) {
  const Diff diff = compare(loop_report(StepSource::token, "token", 800, 8000),
                            loop_report(StepSource::request, "request", 100, 4000));
  EXPECT_EQ(diff.basis, DiffBasis::run);
  EXPECT_EQ(diff.scope, DiffScope::steady_state);
  EXPECT_THAT(diff_text(diff),
              AllOf(HasSubstr("50% shorter"), HasSubstr("tokens before and requests after")));
}

TEST(LikeWithLike, SoAreStepsOfMoreBatches) {
  Report after = training_report(100, 4000);
  after.ranks.front().steps.batches = 8;
  EXPECT_EQ(compare(training_report(800, 8000), after).why_not_steps,
            "a step has 1 batch before and 8 after");
}

TEST(LikeWithLike, ALongerSetUpIsNoPartOfAnOptimizersRun) {
  Report after = training_report(100, 4000);
  after.ranks.front().steps.batches = 8;
  add_phase_ms(after, kSetupPhase, 0, 9000);
  const Diff diff = compare(training_report(800, 8000), after);
  EXPECT_EQ(diff.scope, DiffScope::steady_state);
  EXPECT_EQ(diff.whole.delta_ns(), -4000 * kMillisecondNs);
}

TEST(LikeWithLike, OperatorsThatOnlyOneRunRecordedAreNotNew) {
  Report before = training_report(100, 1000);
  Report after = training_report(100, 2000);
  before.capture.samples = after.capture.samples = 100;
  before.capture.windowed_ns = after.capture.windowed_ns = kMillisecondNs;
  after.steady.operators = {{"product", after.steady.ledger}};
  EXPECT_THAT(diff_text(compare(before, after)), HasSubstr("By operator"));
  before.capture.windowed_ns = 0;
  const Diff diff = compare(before, after);
  EXPECT_THAT(diff_text(diff), Not(HasSubstr("By operator")));
  EXPECT_THAT(diff.warnings, Contains(HasSubstr("recorded no operators")));
}

TEST(LikeWithLike, StepsAreComparedOnRequestThoughTheyAreUnlike) {
  Report after = training_report(100, 4000);
  after.ranks.front().steps.batches = 8;
  const Diff diff = compare(training_report(800, 8000), after, DiffBasis::step);
  EXPECT_EQ(diff.basis, DiffBasis::step);
  EXPECT_EQ(diff.whole.delta_ns(), 30 * kMillisecondNs);
  EXPECT_EQ(diff.why_not_steps, "");
  EXPECT_THAT(diff.warnings, Contains(HasSubstr("as asked, though a step has 1 batch")));
  const Report no_steps = loop_report(StepSource::whole_run, "step", 1, 4000);
  EXPECT_EQ(compare(no_steps, after, DiffBasis::step).basis, DiffBasis::run);
}

TEST(LikeWithLike, TheVerdictSaysWhenLongerStepsAreFewer) {
  const auto verdict = [](int64_t steps, int64_t ms) {
    return render::verdict_phrase(compare(training_report(800, 8000), training_report(steps, ms)));
  };
  EXPECT_THAT(verdict(400, 5000), HasSubstr("800 steps before and 400 after"));
  EXPECT_THAT(verdict(100, 8000), HasSubstr("together they went"));
  EXPECT_THAT(verdict(1600, 9000), HasSubstr("together they went"));
  for (const auto& [steps, ms] : {std::pair(800, 9000), {1600, 20000}, {400, 4000}, {400, 3000}})
    EXPECT_THAT(verdict(steps, ms), Not(HasSubstr("together they went")));
}

TEST(LikeWithLike, TheVerdictSaysWhenTheWorkBetweenStepsGrew) {
  const Report before = training_report(100, 1000);
  Report after = training_report(100, 1500);
  EXPECT_THAT(render::verdict_phrase(compare(before, after)), Not(HasSubstr("between the steps")));
  after.ranks.front().steps.apart_ns = 500 * kMillisecondNs;
  EXPECT_THAT(render::verdict_phrase(compare(before, after)), HasSubstr("evaluations, makes +5"));
}

TEST(LikeWithLike, RunsOfLikeStepsKeepTheirLinesAndNoteWhatIsLeftOut) {
  Report after = training_report(100, 1200);
  add_phase_ms(after, kEvalPhase, 1, 700);
  for (const DiffBasis basis : {DiffBasis::step, DiffBasis::run}) {
    const Diff diff = compare(training_report(100, 1000), after, basis);
    EXPECT_EQ(diff.scope, DiffScope::steady_state);
    EXPECT_EQ(diff.lines.front().place().line, 10);
    EXPECT_THAT(diff.warnings, Contains(HasSubstr("outside the steady state")));
  }
}

TEST(LikeWithLike, InferredStepsGiveWayToARunThatWentTheOtherWay) {
  const Diff periods = compare(period_report(800, 8000), period_report(100, 4000));
  EXPECT_EQ(periods.basis, DiffBasis::run);
  EXPECT_THAT(periods.why_not_steps, HasSubstr("100 steps of 40"));
  const Diff counted_steps = compare(training_report(800, 8000), training_report(100, 4000));
  EXPECT_EQ(counted_steps.basis, DiffBasis::step);
  EXPECT_THAT(diff_text(counted_steps), HasSubstr("together they went"));
}

TEST(LikeWithLike, PortsRenamesRewritesAndLongerRunsAreComparedByTheStep) {
  const Report jitted = loop_report(StepSource::training_call, "update() call", 98, 200, 30);
  for (const auto& [before, after] : std::vector<std::pair<Report, Report>>{
           {training_report(100, 4000), jitted},
           {period_report(100, 4000), jitted},
           {loop_report(StepSource::training_call, "train() call", 98, 300), jitted},
           {training_report(100, 4000), training_report(500, 2000, 30)},
           {period_report(100, 1000), period_report(1000, 9000)}}) {
    EXPECT_EQ(compare(before, after).why_not_steps, "");
  }
}

TEST(LikeWithLike, DifferentLoopsAreComparedByTheWholeRunLessItsIdleTime) {
  Report before = training_report(3000, 1000);
  add_phase_ms(before, kBackwardPhase, 150, 800);
  Report after = training_report(150, 3200, 20);
  add_phase_ms(after, kBackwardPhase, 3000, 1000);
  add_phase_ms(after, kIdlePhase, 1, 5000);
  const Diff diff = compare(before, after);
  EXPECT_EQ(diff.scope, DiffScope::whole_run);
  EXPECT_EQ(diff.whole.delta_ns(), 2400 * kMillisecondNs);
  ASSERT_EQ(diff.lines.size(), 1U);
  EXPECT_EQ(diff.lines.front().delta_ns(), diff.whole.delta_ns());
  EXPECT_THAT(diff_text(diff),
              AllOf(HasSubstr("different loops"), HasSubstr("Of the phases, forward")));
}

TEST(LikeWithLike, PhasesAreOfTheWholeRunAndNeedBothSides) {
  const Report before = training_report(100, 1000);
  Report after = training_report(100, 1000);
  add_phase_ms(after, kCheckpointPhase, 2, 700);
  const Diff diff = compare(before, after);
  EXPECT_EQ(diff.whole.delta_ns(), 0);
  EXPECT_EQ(diff.phases.front().name, "checkpoint");
  EXPECT_EQ(diff.phases.front().delta_ns(), 700 * kMillisecondNs);
  EXPECT_THAT(diff_text(diff), HasSubstr("By phase"));
  after.phases.erase("forward");
  EXPECT_TRUE(compare(before, after).phases.empty());
}

}  // namespace
}  // namespace gapscope::test
