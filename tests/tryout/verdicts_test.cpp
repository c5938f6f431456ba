#include "tryout/verdicts.h"

#include <gmock/gmock.h>

#include "tryout/report/output.h"

namespace gapscope::tryout {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr int kSteps = 400;

/// A run with one series, whose value is 1 + `error(step)`.
RunResult run_with(const std::function<double(int)>& error, const std::string& kind = "losses",
                   int count = kSteps) {
  json entries = json::array();
  for (int step = 1; step <= count; ++step)
    entries.push_back({{"step", step}, {"size", 1}, {"sketch", {1 + error(step), 0}}});
  const json series = {{"kind", kind}, {"count", count}, {"entries", entries}, {"is_input", true}};
  return {.answer = {{"steps", kSteps},
                     {"ended", false},
                     {"rounding", 1e-4},
                     {"series", {{"the " + kind, series}}}},
          .steps = kSteps};
}

double no_error(int /*step*/) { return 0; }
double growing_rounding(int step) { return 1e-7 * std::pow(1.03, step); }

Attempt judged(Keeps keeps, const RunResult& patched, const RunResult& base = run_with(no_error),
               const std::optional<RunResult>& again = {},
               const RunResult& nudged = {"it is not to run"}) {
  Attempt attempt{{0}};
  judge_results(attempt, {.remedies = {{.keeps = keeps}}}, {base, again.value_or(base)}, patched,
                [&]() -> const RunResult& { return nudged; });
  return attempt;
}

TEST(TryResults, RoundingMayGrowByDegrees) {
  const Attempt attempt = judged(Keeps::to_rounding, run_with(growing_rounding));
  EXPECT_TRUE(attempt.may_be_timed);
  EXPECT_EQ(attempt.reservation, "");
  EXPECT_EQ(attempt.trial.results,
            "the losses agree to 1e-07 at first, and drift apart to 1.4% by step 400");
}

TEST(TryResults, AnExactRemedyMayNotDrift) {
  EXPECT_EQ(judged(Keeps::exactly, run_with(growing_rounding)).trial.fate, Fate::dropped);
}

TEST(TryResults, APatchOfUnknownMathsThatDriftsIsOnlyOnRequest) {
  const Attempt attempt = judged(Keeps::unknown, run_with(growing_rounding));
  EXPECT_THAT(attempt.reservation, HasSubstr("a small change in the maths"));
  EXPECT_THAT(attempt.trial.notes, testing::Contains("Nothing after step 400 was compared."));
}

RunResult training_with(const std::function<double(int)>& error) {
  RunResult run = run_with(error);
  run.answer["series"].update(run_with(no_error, "parameters").answer["series"]);
  return run;
}

TEST(TryResults, ADifferenceIsHeldAgainstThatOfARoundingErrorInTheUnpatchedProgram) {
  const auto beside = [](const auto& patched, const auto& nudged) {
    return judged(Keeps::unknown, training_with(patched), training_with(no_error), {},
                  training_with(nudged));
  };
  const auto later = [](int step) { return growing_rounding(step - 50); };
  const auto slight = [](int) { return 1e-6; };
  const auto sudden = [](int step) { return step < 3 ? 1e-7 : 7e-3; };
  EXPECT_EQ(beside(growing_rounding, later).reservation, "");
  EXPECT_EQ(beside(growing_rounding, slight).reservation,
            "its results drift further than rounding explains");
  const Trial like_rounding = beside(growing_rounding, later).trial;
  EXPECT_EQ(like_rounding.results,
            "the losses and updates agree to 1e-07 at first, and then drift as a rounding error "
            "does with no patch");
  EXPECT_THAT(like_rounding.notes, testing::Each(testing::Not(HasSubstr("%"))));
  EXPECT_THAT(beside(growing_rounding, slight).trial.results, HasSubstr("drift apart to 1.4%"));
  EXPECT_TRUE(beside(sudden, sudden).may_be_timed);
  EXPECT_THAT(beside(sudden, slight).trial.reason, HasSubstr("0.7% at step 3"));
}

TEST(TryResults, ADifferenceAtTheStartOrAJumpIsAnotherComputation) {
  EXPECT_EQ(judged(Keeps::to_rounding, run_with([](int) { return 5e-4; })).trial.reason,
            "it changes the results: the losses differ by 5e-04 at step 1");
  const RunResult stale = run_with([](int step) { return step < 300 ? 1e-7 : 0.04; });
  EXPECT_THAT(judged(Keeps::to_rounding, stale).trial.reason, HasSubstr("4.0% at step 300"));
}

TEST(TryResults, WhatTwoUnpatchedRunsDifferByIsAllowed) {
  const RunResult patched = run_with([](int) { return 2e-3; });
  const RunResult again = run_with([](int) { return 1e-3; });
  EXPECT_TRUE(judged(Keeps::to_rounding, patched, run_with(no_error), again).may_be_timed);
}

TEST(TryResults, WithNothingToCompareOnlyAnExactRemedyIsTimed) {
  const RunResult base = run_with(no_error);
  const RunResult unrepeatable = run_with([](int) { return 0.5; });
  EXPECT_THAT(judged(Keeps::to_rounding, base, base, unrepeatable).trial.reason,
              HasSubstr("nothing to compare"));
  EXPECT_TRUE(judged(Keeps::exactly, base, base, unrepeatable).may_be_timed);
  const RunResult inputs = run_with([](int step) { return step; }, "variables");
  EXPECT_FALSE(judged(Keeps::to_rounding, inputs, inputs).may_be_timed);
}

TEST(TryResults, DroppedWorkAndALostScheduleAreChanges) {
  for (const char* kind : {"losses", "parameters", "samples"}) {
    EXPECT_THAT(judged(Keeps::unknown, run_with(no_error, kind, 200), run_with(no_error, kind))
                    .trial.reason,
                HasSubstr("number 200, and 400 with no patch"));
  }
  const RunResult schedule = run_with([](int step) { return -1e-7 * step; }, "options");
  EXPECT_THAT(judged(Keeps::unknown, run_with(no_error, "options"), schedule).trial.reason,
              HasSubstr("it changes the results"));
}

TimedVariant unpatched_times() { return {.times_ns = {1000, 1500, 1200, 1100}}; }
TimedVariant halved_times() { return {.times_ns = {505, 745, 610, 545}}; }

TEST(TryTimes, AGainCountsOnlyIfItsIntervalExcludesZero) {
  Attempt attempt;
  EXPECT_TRUE(judge_times(attempt, unpatched_times(), halved_times(), false));
  EXPECT_NEAR(attempt.trial.saving->expected, 0.5, 0.005);
  EXPECT_FALSE(
      judge_times(attempt, unpatched_times(), {.times_ns = {700, 1600, 900, 1150}}, false));
  EXPECT_GT(attempt.trial.saving->expected, 0.1);
  EXPECT_EQ(attempt.trial.reason, "no gain could be told from noise");
}

TEST(TryTimes, LowerPrecisionIsMeasuredAndEntersOnlyOnRequest) {
  Attempt attempt = judged(Keeps::less_precisely, run_with([](int) { return 0.01; }));
  EXPECT_NEAR(*attempt.trial.difference, 0.01, 1e-9);
  EXPECT_FALSE(judge_times(attempt, unpatched_times(), halved_times(), false));
  EXPECT_EQ(attempt.trial.fate, Fate::on_request);
  EXPECT_TRUE(judge_times(attempt, unpatched_times(), halved_times(), true));
}

TEST(TryTimes, ARemedyJoinsTheBestOnlyIfItClearlyBeatsIt) {
  const TimedVariant best{.times_ns = {1000, 1000, 1000, 1000}};
  const TimedVariant barely{.times_ns = {930, 990, 950, 960}};
  EXPECT_TRUE(gains(saving_between(best, barely)));
  EXPECT_FALSE(clearly_beats(barely, best));
  EXPECT_TRUE(clearly_beats({.times_ns = {950, 960, 950, 960}}, best));
  EXPECT_FALSE(clearly_beats({.times_ns = {900, 900}}, best));
}

TimedVariant with_ram(TimedVariant variant, const std::vector<int64_t>& megabytes) {
  for (const int64_t each : megabytes) variant.ram_bytes.push_back(each * 1'000'000);
  variant.gpu_bytes.resize(megabytes.size());
  return variant;
}

Trial trial_with_ram(const std::vector<int64_t>& megabytes) {
  Attempt attempt;
  judge_times(attempt, with_ram(unpatched_times(), {500, 504, 496, 500}),
              with_ram(halved_times(), megabytes), false);
  return attempt.trial;
}

TEST(TryPeaks, OnlyAChangeBeyondTheNoiseIsShown) {
  EXPECT_EQ(trial_with_ram({800, 804, 796, 800}).ram->change_bytes, 300'000'000);
  EXPECT_EQ(trial_with_ram({400, 404, 396, 400}).ram->change_bytes, -100'000'000);
  EXPECT_EQ(trial_with_ram({505, 509, 501, 505}).ram->change_bytes, 0);
  EXPECT_EQ(trial_with_ram({600, 490, 580, 510}).ram->change_bytes, 0);
  EXPECT_FALSE(trial_with_ram({800, 804, 796, 800}).gpu);
}

TEST(TryOutput, SaysWhatThePatchDoesToEachPeak) {
  Trial trial = trial_with_ram({505, 509, 501, 505});
  const auto shown = [&](render::Format format) {
    return render({.step_ns = 1e7, .trials = {trial}, .best = trial}, format);
  };
  EXPECT_THAT(shown(render::Format::markdown),
              HasSubstr("no clear change to the peak of 500 MB in RAM."));
  trial.gpu = {2'000'000'000, -500'000'000};
  EXPECT_THAT(shown(render::Format::markdown),
              HasSubstr("The peak on the GPU falls from 2.00 GB to 1.50 GB.**"));
  const json answer = json::parse(shown(render::Format::json));
  EXPECT_EQ(answer["ram_change_bytes"], 0);
  EXPECT_EQ(answer["trials"][0]["gpu_change_bytes"], -500'000'000);
}

TEST(TryOutput, ExplainsAPartThatShowsMoreThanTheWhole) {
  const auto saving = [](double share) {
    return Trial{.fate = Fate::kept, .saving = Estimate{share - 0.03, share, share + 0.03}};
  };
  const auto with_whole = [&](double share) {
    return render({.step_ns = 1e7, .trials = {saving(0.15), saving(0.05)}, .best = saving(share)},
                  render::Format::markdown);
  };
  EXPECT_THAT(with_whole(0.13), HasSubstr("timed in other rounds"));
  EXPECT_THAT(with_whole(0.19), testing::Not(HasSubstr("timed in other rounds")));
}

TEST(TryOutput, SaysWhenARunIsTooShortForAOneTimeCost) {
  const Trial trial{.title = "compile\x1b",
                    .fate = Fate::kept,
                    .saving = Estimate{0.4, 0.5, 0.6},
                    .one_time_ns = 10'000'000'000,
                    .results = "the losses are the same"};
  TryResult result{.loop = {"train.py", 9},
                   .step_ns = 1e7,
                   .steps_in_run = 500,
                   .trials = {trial},
                   .best = trial};
  const std::string text = render(result, render::Format::markdown);
  EXPECT_THAT(text, HasSubstr("pays after 2,000 steps: this run has only 500"));
  EXPECT_THAT(text, testing::Not(HasSubstr("\x1b")));
  result.steps_in_run = 5000;
  EXPECT_THAT(render(result, render::Format::markdown), HasSubstr("pays after 2,000 steps."));
}

}  // namespace
}  // namespace gapscope::tryout
