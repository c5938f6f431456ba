#include <gmock/gmock.h>

#include <random>

#include "check/measure/baseline.h"
#include "check/measure/from_trace.h"
#include "check/report/layout.h"
#include "check/verdict/out_of_time.h"
#include "check/verdict/verdict.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace check;
using namespace render;

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr double kSteps = 100;
constexpr int64_t kSecond = 1'000'000'000;

SourceLocation line(int32_t number, std::string source, std::string file = "/old/train.py") {
  return {std::move(file), number, "step", std::move(source)};
}

/// A run whose step takes 1 ms at `model` and `extra_ms` at `extra`, all times `speed`.
Timing run_of(double speed, const SourceLocation& model, const SourceLocation& extra,
              double extra_ms) {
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
    base.counting_run.timing.steps = head.counting_run.timing.steps = kSteps;
  }

  void add_round(double slowdown, double scatter = 0.02) {
    const double speed = std::exp(0.2 * normal_(random_));
    const SourceLocation log = line(5, "log()");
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

TEST(Verdict, TwoRoundsDecideOnlyWhatIsGlaringInTheCountingRunsToo) {
  Sides sides;
  for (int round = 0; round < 2; ++round) sides.add_round(9, 0);
  sides.base.counting_run.timing = sides.head.counting_run.timing = sides.base.runs[0];
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, {}).answer, Answer::inconclusive);
  sides.head.counting_run.timing = sides.head.runs[0];
  const Verdict verdict = judge(sides.base, sides.head, Pairing::rounds, {});
  EXPECT_EQ(verdict.answer, Answer::regression);
  EXPECT_TRUE(verdict.wants_more_runs);
}

TEST(Verdict, CountsOfNothingPassNothing) {
  Sides sides;
  sides.base.counting_run.counts[Counter::operators] =
      sides.head.counting_run.counts[Counter::operators] = {};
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
  sides.head.counting_run.timing.steps *= 2;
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
  sides.base.counting_run = {{.steps = 25 * kSteps}, true, {{Counter::operators, {8}}}};
  sides.head.counting_run = {{.steps = kSteps}, true, {{Counter::operators, {200}}}};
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
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::stored, {}).answer, Answer::inconclusive);
}

TEST(Verdict, CountsDecideOnlyOnRequest) {
  Sides sides;
  sides.base.counting_run.counts[Counter::syncs] = {1, 0, {{line(4, "a()"), 1}}};
  sides.head.counting_run.counts[Counter::syncs] = {
      2, 0, {{line(4, "a()"), 1}, {line(7, "b()"), 1}}};
  const Verdict lenient = sides.decide(0);
  EXPECT_EQ(lenient.answer, Answer::no_regression);
  EXPECT_EQ(lenient.counts[index_of(Counter::syncs)].place.line, 7);
  const CheckRules strict{.fail_on_counts = true};
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, strict).answer, Answer::regression);
  EXPECT_EQ(judge(sides.head, sides.base, Pairing::other_machine, strict).answer,
            Answer::no_regression);
  EXPECT_EQ(judge(sides.base, sides.head, Pairing::other_machine, {}).answer, Answer::inconclusive);
}

TEST(CountingRun, CountsAStepsWorkByLine) {
  Program program;
  program.has_device = true;
  program.repeat(12, [&] {
    program.run("aten::linear", 3, {program.old(4)}, 0, [&] { program.matmul(3, 10); });
    program.matmul(4, 10);
    program.move(5, CopyDirection::DtoH, 400, 2);
  });
  CountingRun counting_run = counting_run_of(program.trace, 0);
  EXPECT_TRUE(counting_run.uses_gpu);
  EXPECT_DOUBLE_EQ(counting_run.counts[Counter::operators].per_step, 2);
  EXPECT_DOUBLE_EQ(counting_run.counts[Counter::operators].margin, 0);
  EXPECT_DOUBLE_EQ(counting_run.counts[Counter::launches].per_step, 2);
  EXPECT_DOUBLE_EQ(counting_run.counts[Counter::syncs].per_step, 1);
  EXPECT_DOUBLE_EQ((counting_run.counts[Counter::bytes_copied].lines[{"/src/train.py", 5}]), 400);
}

struct Loop {
  int steps = 0;
  int64_t products = 1;  // of 1 ms, in each step
};

/// Four equal runs of loops in a row, each at lines of its own.
Measurements measured(const std::vector<Loop>& loops, bool have_optimizers = true) {
  Scene scene;
  int64_t now_us = 1000;
  int32_t line = 0;
  for (const Loop loop : loops) {
    line += 10;
    for (int step = 0; step < loop.steps; ++step, now_us += 20) {
      for (int64_t product = 0; product < loop.products; ++product, now_us += 1000) {
        scene.op("aten::mm", now_us, 990, line);
        scene.sample(now_us + 500, Activity::kernel, line);
      }
      Event& last = scene.op("aten::add", now_us, 10, line + 1);
      if (have_optimizers)
        last.label = scene.trace.label(EventKind::range, Role::optimizer_step, "step");
    }
  }
  Measurements side{.counting_run = counting_run_of(scene.trace, now_us * kUs)};
  side.runs.assign(4, side.counting_run.timing);
  return side;
}

Verdict judged(const std::vector<Loop>& base, const std::vector<Loop>& head,
               bool have_optimizers = true) {
  return judge(measured(base, have_optimizers), measured(head, have_optimizers), Pairing::rounds,
               {});
}

TEST(Loops, ASlowerOneIsARegressionWhereverItLies) {
  for (const bool have_optimizers : {true, false}) {
    for (const auto& [base, head, line] : {std::tuple<std::vector<Loop>, std::vector<Loop>, int>{
                                               {{600}, {40}}, {{600}, {40, 4}}, 20},
                                           {{{40, 4}, {600}}, {{40, 8}, {600}}, 10},
                                           {{{300}, {40}, {30}}, {{300}, {40}, {30, 4}}, 30}}) {
      SCOPED_TRACE(fmt::format("line {}, optimizers {}", line, have_optimizers));
      const Verdict verdict = judged(base, head, have_optimizers);
      EXPECT_EQ(verdict.answer, Answer::regression);
      ASSERT_NE(verdict.cause(), nullptr);
      EXPECT_EQ(verdict.cause()->place.line, line);
      EXPECT_EQ(judged(base, base, have_optimizers).answer, Answer::no_regression);
    }
  }
}

TEST(Loops, TheirNumbersOfStepsDoNotCountAndHideNothing) {
  EXPECT_EQ(judged({{600}, {40, 4}}, {{600}, {160, 4}}).answer, Answer::no_regression);
  EXPECT_EQ(judged({{600}, {40, 4}}, {{100}, {40, 4}}).answer, Answer::no_regression);
  EXPECT_EQ(judged({{300}, {40, 4}}, {{3000}, {40, 8}}).answer, Answer::regression);
}

TEST(Loops, OneThatBecomesTheMainOneIsNotSetAgainstAnother) {
  EXPECT_EQ(judged({{100, 1}, {200, 4}}, {{100, 1}, {50, 4}}).answer, Answer::no_regression);
  EXPECT_EQ(judged({{100, 4}, {50, 8}}, {{100, 4}, {400, 2}}).answer, Answer::regression);
}

TEST(Loops, TheCountsOfALaterOneDecideOnRequest) {
  const Measurements base = measured({{300}, {40}});
  const auto answer = [&](const Measurements& head) {
    return judge(base, head, Pairing::other_machine, {.fail_on_counts = true}).answer;
  };
  EXPECT_EQ(answer(measured({{300}, {40, 2}})), Answer::regression);
  EXPECT_EQ(answer(measured({{300}, {80}})), Answer::no_regression);
}

TEST(Loops, TwoThatChangePlacesAreEachScaledByTheirOwnSteps) {
  const Verdict verdict = judged({{300}, {40, 4}}, {{300}, {400, 4}});
  EXPECT_EQ(verdict.answer, Answer::no_regression);
  EXPECT_TRUE(verdict.counts.empty());
}

/// Equal runs of `steps` that take `seconds` together. Without a `kind`, they are stored periods.
Measurements side_with(std::optional<StepStats> kind, double steps, int64_t seconds) {
  Measurements side;
  Timing& run = side.counting_run.timing;
  run = {.wall_ns = (seconds + 1) * kSecond, .steady_ns = seconds * kSecond, .steps = steps};
  run.outside.emplace();
  run.phases = {{"forward", kSecond}, {"backward", (seconds - 1) * kSecond}};
  side.counting_run.steps_are_guessed = !kind;
  side.counting_run.step_kind = std::move(kind);
  side.runs.assign(4, run);
  return side;
}

StepStats accumulating(int64_t batches) {
  return {.source = StepSource::optimizer, .unit = "optimizer step", .batches = batches};
}

StepStats training_calls() { return {.source = StepSource::training_call, .unit = "f() call"}; }

TEST(UnlikeSteps, AreJudgedByTheRun) {
  const Measurements base = side_with(accumulating(1), 400, 8);
  const Measurements faster = side_with(accumulating(4), 100, 6);
  const Verdict verdict = judge(base, faster, Pairing::rounds, {});
  EXPECT_EQ(verdict.answer, Answer::no_regression);
  EXPECT_EQ(verdict.measure, Measure::run);
  EXPECT_EQ(judge(faster, base, Pairing::rounds, {}).answer, Answer::regression);
  EXPECT_EQ(judge(base, faster, Pairing::rounds, {.measure = Measure::step}).answer,
            Answer::regression);
}

/// Each step takes 0.5 ms, and 1 ms for every 8 examples.
Measurements trained_in_batches(int steps, int64_t size) {
  Scene scene;
  const DetailId given =
      scene.trace.details.intern({scene.trace.strings.intern(fmt::format("[[{},4]]", size)),
                                  scene.trace.strings.intern(R"(["float32"])")});
  const int64_t work_us = 125 * size;
  int64_t now_us = 1000;
  for (int step = 0; step < steps; ++step, now_us += work_us + 500) {
    scene.scope(Role::training_pass, "Net (Net)", now_us, work_us, 10).detail = given;
    scene.op("aten::mm", now_us, work_us, 10);
    scene.op("aten::add", now_us + work_us, 490, 11).label =
        scene.trace.label(EventKind::range, Role::optimizer_step, "step");
  }
  Measurements side{.counting_run = counting_run_of(scene.trace, now_us * kUs)};
  side.runs.assign(4, side.counting_run.timing);
  return side;
}

TEST(UnlikeSteps, TheSameDataInOtherBatchesIsJudgedByTheRun) {
  const Measurements small = trained_in_batches(200, 8);
  const Measurements large = trained_in_batches(50, 32);
  EXPECT_EQ(large.counting_run.batch_size, 32);
  const Verdict verdict = judge(small, large, Pairing::rounds, {});
  EXPECT_EQ(verdict.answer, Answer::no_regression);
  EXPECT_FALSE(verdict.ignores_number_of_steps);
  EXPECT_EQ(judge(large, small, Pairing::rounds, {}).answer, Answer::regression);
  const Verdict less_data = judge(small, trained_in_batches(25, 32), Pairing::rounds, {});
  EXPECT_EQ(less_data.answer, Answer::regression);
  EXPECT_TRUE(less_data.ignores_number_of_steps);
}

TEST(UnlikeSteps, ALargeFirstStepIsNoSaving) {
  // 160 batches of a second each, of which the steady states hold 144 and 159.
  Measurements base = side_with(accumulating(16), 9, 144);
  Measurements head = side_with(accumulating(1), 159, 159);
  for (Measurements* side : {&base, &head}) {
    for (Timing& run : side->runs) run.warm_up_steps = 1;
  }
  const Verdict verdict = judge(base, head, Pairing::rounds, {});
  EXPECT_EQ(verdict.answer, Answer::no_regression);
  EXPECT_NEAR(verdict.typical.head_ns / verdict.typical.base_ns, 1, 1e-6);
}

TEST(UnlikeSteps, StoredMarksOfAServiceHeldItsIdleTime) {
  Measurements stored = side_with({}, 100, 20);
  stored.counting_run.steps_are_guessed = false;
  Measurements head = side_with(StepStats{.source = StepSource::marks, .unit = "request"}, 100, 8);
  head.counting_run.timing.phases = {{"request", 8 * kSecond}};
  EXPECT_FALSE(judge(stored, head, Pairing::stored, {}).baseline_is_outdated);
  head.counting_run.timing.phases["idle"] = 16 * kSecond;
  EXPECT_TRUE(judge(stored, head, Pairing::stored, {}).baseline_is_outdated);
}

TEST(StoredBaseline, KeepsWhatAStepIsAndThePhases) {
  Baseline baseline{.measurements = side_with(accumulating(4), 100, 6)};
  baseline.measurements.counting_run.batch_size = 32;
  baseline.measurements.runs.front().warm_up_steps = 3;
  const ScratchFolder folder;
  write_baseline(baseline, folder / "speed.json");
  const Measurements stored = read_baseline(folder / "speed.json").measurements;
  const StepStats kind = stored.counting_run.step_kind.value_or(StepStats());
  EXPECT_EQ(kind.source, StepSource::optimizer);
  EXPECT_EQ(kind.unit, "optimizer step");
  EXPECT_EQ(kind.batches, 4);
  EXPECT_EQ(stored.counting_run.batch_size, 32);
  EXPECT_EQ(stored.runs.front().warm_up_steps, 3);
  EXPECT_EQ(stored.runs.front().phases, baseline.measurements.runs.front().phases);

  baseline.measurements.counting_run.step_kind.reset();
  write_baseline(baseline, folder / "speed.json");
  EXPECT_FALSE(read_baseline(folder / "speed.json").measurements.counting_run.step_kind);
}

TEST(UnlikeSteps, ALoopThatMovedIntoACompiledCallIsNoRegression) {
  EXPECT_NE(judge(side_with(training_calls(), 1000, 8), side_with(training_calls(), 100, 4),
                  Pairing::rounds, {})
                .answer,
            Answer::regression);
}

TEST(UnlikeSteps, StoredPeriodsDecideOnlyIfTheyMatchTheCalls) {
  const Measurements stored = side_with({}, 100, 4);
  for (const int64_t seconds : {4, 8}) {
    const Verdict verdict =
        judge(stored, side_with(training_calls(), 1000, seconds), Pairing::stored, {});
    EXPECT_EQ(verdict.answer, Answer::inconclusive);
    EXPECT_TRUE(verdict.baseline_is_outdated);
    EXPECT_EQ(judge(stored, side_with(training_calls(), 100, seconds), Pairing::stored, {}).answer,
              seconds == 4 ? Answer::no_regression : Answer::regression);
  }
}

TEST(Verdict, NamesThePhaseThatGrewUnlessThereAreMoreSteps) {
  const Measurements base = side_with(accumulating(1), 100, 4);
  const auto phase = [&](double steps, int64_t seconds) {
    const Verdict verdict =
        judge(base, side_with(accumulating(1), steps, seconds), Pairing::rounds, {});
    return verdict.phase.value_or(PhaseGrowth()).name;
  };
  EXPECT_EQ(phase(100, 6), "backward");
  EXPECT_EQ(phase(200, 12), "");
}

TEST(Verdict, ABatchThatBecameALoopIsARegression) {
  for (const double operators : {8.0, 200.0}) {
    Sides sides;
    for (int round = 0; round < 8; ++round) sides.add_round(0, 0.01);
    sides.base.counting_run = {{.steps = kSteps}, true, {{Counter::operators, {200}}}};
    sides.head.counting_run = {{.steps = 64 * kSteps}, true, {{Counter::operators, {operators}}}};
    for (Timing& run : sides.head.runs) {
      run.steps *= 64;
      run.steady_ns *= 10;
    }
    EXPECT_EQ(judge(sides.base, sides.head, Pairing::rounds, {}).answer, Answer::regression);
  }
}

TEST(OutOfTime, RoundsThatScatterButAreAllFarSlowerAreARegression) {
  Sides sides;
  for (const double slowdown : {2.0, 9.0, 30.0}) sides.add_round(slowdown);
  ASSERT_EQ(judge(sides.base, sides.head, Pairing::rounds, {}).answer, Answer::inconclusive);
  EXPECT_TRUE(judge_few_runs(sides.base, sides.head, Pairing::rounds, {}, {0.05}));
}

TEST(OutOfTime, SeldomErrsOnEqualPrograms) {
  int false_alarms = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    Sides sides(seed);
    for (unsigned round = 0; round <= seed % 4; ++round) sides.add_round(0, 0.2);
    for (Measurements* side : {&sides.base, &sides.head}) {
      for (Timing& run : side->runs) run.steady_ns *= 100;
      side->counting_run.timing = side->runs.back();
      side->runs.pop_back();
    }
    false_alarms += judge_few_runs(sides.base, sides.head, Pairing::rounds, {}, {0.05}) ? 1 : 0;
  }
  EXPECT_LE(false_alarms, 9);
}

/// It starts up for 20 s.
Timing run_that_made(double steps, int64_t steady_s, int64_t rest_s) {
  return {.wall_ns = (20 + steady_s + rest_s) * kSecond,
          .startup_ns = 20 * kSecond,
          .steady_ns = steady_s * kSecond,
          .steps = steps,
          .outside = OutsideMainLoop{.rest_ns = rest_s * kSecond}};
}

bool is_late(const Timing& cut, const Measurements& head = {}, double machine_factor = 1) {
  const Measurements base{.counting_run = {run_that_made(1000, 100, 0)}};
  return judge_unfinished(base, head, {cut}, {0.05, machine_factor}).has_value();
}

TEST(OutOfTime, AHeadThatStandsStillPastTheThresholdIsLate) {
  EXPECT_TRUE(is_late(run_that_made(0, 0, 110)));
  EXPECT_TRUE(is_late(run_that_made(500, 50, 60)));
  EXPECT_TRUE(is_late(run_that_made(1000, 100, 10)));
  EXPECT_FALSE(is_late(run_that_made(500, 50, 40)));
}

TEST(OutOfTime, AHeadThatGoesOnIsLateOnlyBeyondTheNoise) {
  EXPECT_FALSE(is_late(run_that_made(900, 130, 0)));
  EXPECT_TRUE(is_late(run_that_made(40, 190, 0)));
  EXPECT_FALSE(is_late(run_that_made(3000, 300, 0)));
  EXPECT_TRUE(is_late(run_that_made(10'000, 1000, 0)));

  Timing crowded = run_that_made(900, 270, 0);
  crowded.run_queue_ns = 180 * kSecond;
  EXPECT_FALSE(is_late(crowded));
  EXPECT_FALSE(is_late(run_that_made(900, 270, 0), {}, 4));
  EXPECT_FALSE(is_late(run_that_made(0, 0, 300), {.counting_run = {run_that_made(1000, 400, 0)}}));
}

TEST(CheckReport, ItsTimesDifferByItsPercentage) {
  Sides sides;
  for (int round = 0; round < 9; ++round) {
    sides.base.runs.push_back(run_of(round == 0 ? 3 : 1, {}, {}, 0));
    sides.head.runs.push_back(run_of(1.16, {}, {}, 0));
  }
  const Verdict verdict = judge(sides.base, sides.head, Pairing::rounds, {});
  EXPECT_THAT(to_text(lay_out(CheckResult{.verdict = verdict}), false),
              ContainsRegex("by \\+16% .*base +1.00 ms.*head +1.16 ms"));
}

TEST(CheckReport, CountsThatDifferAreNotPrintedAlike) {
  CheckResult result;
  result.verdict.counts = {{Counter::bytes_copied, 6'340'400, 6'340'000, true},
                           {Counter::operators, 1200.1, 1200.3, true},
                           {Counter::syncs, 3, 3}};
  const std::string text = to_text(lay_out(result), false);
  EXPECT_THAT(text, ContainsRegex("6.3404 MB +6.3400 MB +fewer"));
  EXPECT_THAT(text, ContainsRegex(" 3 +3 +none"));
  EXPECT_THAT(count_phrase(result, result.verdict.counts[1]), HasSubstr("1200.1 to 1200.3"));
}

}  // namespace
}  // namespace gapscope::test
