#include <gtest/gtest.h>

#include <random>

#include "analyzers/regression/intervals.h"
#include "analyzers/regression/stops.h"
#include "analyzers/regression/survey.h"
#include "analyzers/regression/verdict.h"
#include "tests/support/program.h"

namespace gapscope::test {
namespace {

constexpr double kSteps = 100;

Place line(int32_t number, std::string source, std::string file = "/old/train.py") {
  return {std::move(file), number, "step", std::move(source)};
}

/// A run whose step takes 1 ms at `model` and `extra_ms` at `extra`, all times `speed`.
Timing run_of(double speed, const Place& model, const Place& extra, double extra_ms) {
  Timing run{.steady_ns = std::llround(kSteps * 1e6 * speed * (1 + extra_ms)), .steps = kSteps};
  run.wall_ns = run.steady_ns + 3'000'000'000;
  run.lines[model][Category::compute] = std::llround(kSteps * 1e6 * speed);
  run.lines[extra][Category::user_code] = std::llround(kSteps * 1e6 * speed * extra_ms);
  return run;
}

/// Two commands on a machine whose speed changes by 20% from round to round.
class Sides {
 public:
  explicit Sides(unsigned seed = 1) : random_(seed) {
    base.survey.timing.steps = head.survey.timing.steps = kSteps;
  }

  void add_round(double slowdown, double scatter = 0.02) {
    const double speed = std::exp(0.2 * normal_(random_));
    const Place log = line(5, "log()");
    base.runs.push_back(run_of(speed, line(4, "model(x)"), log, 0));
    head.runs.push_back(run_of(speed * std::exp(scatter * normal_(random_)),
                               line(9, "model(x)", "/new/train.py"),
                               line(10, "log()", "/new/train.py"), slowdown));
  }

  Verdict decide(double slowdown, double scatter = 0.02) {
    Verdict verdict{.wants_more_runs = true};
    while (verdict.wants_more_runs && head.runs.size() < 30) {
      add_round(slowdown, scatter);
      verdict = judge(base, head, Pairing::rounds, rules);
    }
    return verdict;
  }

  Measurements base;
  Measurements head;
  CheckRules rules;

 private:
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
};

TEST(Intervals, OfFiveValuesIsStudents) {
  const Estimate mean = trimmed_mean({1, 2, 3, 4, 5}, 0.95);
  EXPECT_DOUBLE_EQ(mean.expected, 3);
  EXPECT_NEAR(mean.high, 3 + 2.776 * std::sqrt(0.5), 1e-3);
}

TEST(Intervals, OneWildRunChangesNothing) {
  const Estimate tame = trimmed_mean({1, 2, 3, 4, 5, 6}, 0.99);
  const Estimate wild = trimmed_mean({1, 2, 3, 4, 5, 600}, 0.99);
  EXPECT_EQ(wild.low, tame.low);
  EXPECT_EQ(wild.high, tame.high);
}

TEST(Verdict, SeldomErrsHoweverOftenItLooks) {
  int false_alarms = 0;
  int caught = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    false_alarms += Sides(seed).decide(0, 0.05).answer == Answer::regression ? 1 : 0;
    caught += Sides(seed).decide(0.15, 0.05).answer == Answer::regression ? 1 : 0;
  }
  EXPECT_LE(false_alarms, 2);
  EXPECT_GE(caught, 97);
}

TEST(Verdict, NamesTheLineThoughItHasMoved) {
  const Verdict verdict = Sides().decide(0.15);
  ASSERT_EQ(verdict.answer, Answer::regression);
  ASSERT_NE(verdict.cause(), nullptr);
  EXPECT_EQ(verdict.cause()->place, line(10, "", "/new/train.py"));
  EXPECT_EQ(verdict.cause()->category, Category::user_code);
}

TEST(Verdict, TwoRoundsDecideOnlyWhatIsGlaringInTheSurveysToo) {
  Sides sides;
  for (int round = 0; round < 2; ++round) sides.add_round(9, 0);
  sides.base.survey.timing = sides.head.survey.timing = sides.base.runs[0];
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, {}).answer, Answer::inconclusive);
  sides.head.survey.timing = sides.head.runs[0];
  const Verdict verdict = judge(sides.base, sides.head, Pairing::rounds, {});
  EXPECT_EQ(verdict.answer, Answer::regression);
  EXPECT_TRUE(verdict.wants_more_runs);
}

TEST(Verdict, CountsOfNothingPassNothing) {
  Sides sides;
  sides.base.survey.counts[Counter::operators] = sides.head.survey.counts[Counter::operators] = {};
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::other_machine, {.fail_on_counts = true}).answer,
            Answer::inconclusive);
}

TEST(Verdict, ASlowdownBelowTheThresholdPasses) {
  EXPECT_EQ(Sides().decide(0.03, 0.002).answer, Answer::no_regression);
  EXPECT_EQ(Sides().decide(-0.5).answer, Answer::no_regression);
}

TEST(Verdict, MoreStepsAndALongerStartUpAreNoRegression) {
  Sides sides;
  for (int round = 0; round < 8; ++round) sides.add_round(0, 0.01);
  sides.head.survey.timing.steps *= 2;
  for (Timing& run : sides.head.runs) {
    run.steps *= 2;
    run.steady_ns *= 2;
    run.wall_ns *= 5;
  }
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, {}).answer, Answer::no_regression);
}

TEST(Verdict, AnInnerLoopTakenForTheStepIsNoAnswer) {
  Sides sides;
  for (int round = 0; round < 8; ++round) sides.add_round(0, 0.01);
  sides.base.survey = {{.steps = 25 * kSteps}, true, {{Counter::operators, {8}}}};
  sides.head.survey = {{.steps = kSteps}, true, {{Counter::operators, {200}}}};
  for (Timing& run : sides.base.runs) run.steps *= 25;
  const Verdict verdict = judge(sides.base, sides.head, Pairing::rounds, {.fail_on_counts = true});
  EXPECT_EQ(verdict.answer, Answer::inconclusive);
  EXPECT_TRUE(verdict.measures_disagree);
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, {.measure = Measure::run}).answer,
            Answer::no_regression);
}

TEST(Verdict, AStoredBaselineAllowsForDrift) {
  Sides sides;
  for (int round = 0; round < 200; ++round) sides.add_round(0.12);
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, {}).answer, Answer::regression);
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::occasions, {}).answer, Answer::inconclusive);
}

TEST(Verdict, CountsDecideOnlyOnRequest) {
  Sides sides;
  sides.base.survey.counts[Counter::syncs] = {1, 0, {{line(4, "a()"), 1}}};
  sides.head.survey.counts[Counter::syncs] = {2, 0, {{line(4, "a()"), 1}, {line(7, "b()"), 1}}};
  const Verdict lenient = sides.decide(0);
  EXPECT_EQ(lenient.answer, Answer::no_regression);
  EXPECT_EQ(lenient.counts[index_of(Counter::syncs)].place.line, 7);
  const CheckRules strict{.fail_on_counts = true};
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, strict).answer, Answer::regression);
  EXPECT_EQ(judge(sides.head, sides.base, Pairing::other_machine, strict).answer,
            Answer::no_regression);
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::other_machine, {}).answer, Answer::inconclusive);
}

TEST(Survey, CountsAStepsWorkByLine) {
  Program program;
  program.has_device = true;
  program.repeat(12, [&] {
    program.run("aten::linear", 3, {program.old(4)}, 0, [&] { program.matmul(3, 10); });
    program.matmul(4, 10);
    program.move(5, CopyDirection::DtoH, 400, 2);
  });
  Survey survey = survey_of(program.trace, 0);
  EXPECT_TRUE(survey.uses_gpu);
  EXPECT_DOUBLE_EQ(survey.counts[Counter::operators].per_step, 2);
  EXPECT_DOUBLE_EQ(survey.counts[Counter::operators].margin, 0);
  EXPECT_DOUBLE_EQ(survey.counts[Counter::launches].per_step, 2);
  EXPECT_DOUBLE_EQ(survey.counts[Counter::syncs].per_step, 1);
  EXPECT_DOUBLE_EQ((survey.counts[Counter::bytes_copied].lines[{"/src/train.py", 5}]), 400);
}

TEST(Stops, LeaveTheTraceAsIfItHadRunThrough) {
  Scene scene;
  scene.op("aten::mm", 0, 5100, 3);
  scene.op("aten::add", 5100, 50, 4);
  scene.sample(2000, Activity::lock, 3, true);
  scene.sample(5120, Activity::kernel, 4);
  const std::vector<Interval> stops = {{60 * kUs, 5060 * kUs}};
  EXPECT_FALSE(ran_during(scene.trace, stops));
  remove_stops(scene.trace, stops);
  EXPECT_EQ(scene.trace.events[0].duration_ns, 100 * kUs);
  EXPECT_EQ(scene.trace.events[1].start_ns, 100 * kUs);
  ASSERT_EQ(scene.trace.samples.size(), 1);
  EXPECT_EQ(scene.trace.samples[0].time_ns, 120 * kUs);

  for (int64_t at_us = 2000; at_us < 5000; at_us += 500) scene.sample(at_us, Activity::kernel, 3);
  EXPECT_TRUE(ran_during(scene.trace, stops));
}

}  // namespace
}  // namespace gapscope::test
