// Phases, steps and modules of training and generation, on traces made by hand.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analyzers/analyze.h"
#include "frameworks/libraries/name_stack.h"
#include "render/render.h"
#include "tests/support/scene.h"
#include "trace/model/marks.h"

namespace gapscope::test {
namespace {

using testing::HasSubstr;

int64_t phase_us(const Report& report, const std::string& name) {
  const auto phase = report.phases.find(name);
  return phase == report.phases.end() ? 0 : phase->second.total_ns() / kUs;
}

class TrainingScene : public Scene {
 public:
  void update(int64_t optimizer = 1, int32_t line = 3) {
    host(EventKind::range, "Optimizer.step#SGD.step", now_us, 100, line);
    scope(Role::optimizer_step, "optimizer", now_us + 1, 98).correlation = optimizer;
    now_us += 100;
  }
  /// 1 ms, unless the forward pass is longer.
  void batch(int64_t forward_us = 400) {
    op("aten::mm", now_us, forward_us, 1);
    scope(Role::training_pass, "Net (Net)", now_us, forward_us, 1).detail = trace.details.intern(
        {trace.strings.intern("[[32,4]]"), trace.strings.intern(R"(["float32"])")});
    scope(Role::backward, "backward", now_us + forward_us, 600, 2);
    now_us += forward_us + 600;
  }
  void train(int steps) {
    for (int step = 0; step < steps; ++step) {
      batch();
      update();
    }
  }
  /// 1 ms for each call.
  void infer(int calls, std::string_view name = "Net (Net)", int64_t tokens = 0) {
    for (int call = 0; call < calls; ++call, now_us += 1000) {
      op("aten::mm", now_us, 1000, 9);
      scope(Role::inference_pass, name, now_us, 1000, 9, tokens);
    }
  }

  int64_t now_us = 0;
};

TEST(Modules, NamedScopesDivideEveryRunOfTheirFunction) {
  Scene scene;
  scene.trace.capture.source = "gapscope";
  for (int64_t step = 0; step < 10; ++step) {
    const int64_t start_us = 1010 * step;
    scene.one_step(start_us, 1010);
    scene.op("update", start_us, 10, 1);
    const int64_t launch = scene.launch(start_us + 1);
    scene.call("cudaDeviceSynchronize", start_us + 10, 1000);
    const auto kernel = [&](int64_t since_us, int64_t duration_us, std::string_view operation) {
      scene.kernel(launch, start_us + since_us, duration_us).detail = scene.trace.details.intern(
          {.attributes = scene.trace.strings.intern(
               fmt::format(R"({{"hlo_op":"dot","operation":"jit(update)/{}"}})", operation))});
    };
    if (step != 4) {
      scene.kernel(launch, start_us + 10, 1000, 7, "all of update");
      continue;
    }
    kernel(10, 200, "jvp(Net)/head/jit(relu)/max");
    kernel(210, 700, "transpose(jvp(Net))/head/dot_general");
    kernel(910, 100, "add");
  }
  const Modules modules = analyze(scene.trace).modules;
  ASSERT_EQ(modules.size(), 3U);
  const ModuleTime& head = modules.at({"update", "Net.head"});
  EXPECT_NEAR(head.forward_ns, 2000 * kUs, 20 * kUs);
  EXPECT_NEAR(head.backward_ns, 7000 * kUs, 70 * kUs);
}

TEST(Modules, OnlyTheProgramsOwnScopesAreNamed) {
  const auto path_of = [](std::string_view operation) {
    return frameworks::named_scope_of(operation).value_or(frameworks::NamedScope{}).path;
  };
  EXPECT_EQ(path_of("jit(f)/while/body/vmap(jvp(a/b))/checkpoint/c/ij,jk->ik/dot_general"),
            "f.a.b.c");
  EXPECT_EQ(path_of("jit(f)/transpose(jvp(jit(relu)))/cond/branch_1_fun/max"), "");
  EXPECT_EQ(path_of("jit(f)/a/add;jit(f)/b/mul"), "f.a");
  EXPECT_EQ(path_of(""), "");
}

TEST(Phases, AnEvaluationIsAPhaseAndNoSlowStep) {
  TrainingScene scene;
  for (int epoch = 0; epoch < 3; ++epoch) {
    scene.train(30);
    scene.infer(50);
  }
  const Report report = analyze(scene.trace);
  EXPECT_EQ(phase_us(report, "eval"), 150'000);
  EXPECT_EQ(report.phases.at("eval").count, 3);
  EXPECT_EQ(phase_us(report, "forward"), 90 * 400);
  EXPECT_EQ(phase_us(report, "backward"), 90 * 600);
  EXPECT_EQ(phase_us(report, "optimizer"), 90 * 100);
  EXPECT_EQ(report.slow_steps.count, 0);
  EXPECT_EQ(report.steps().apart_ns, 100'000 * kUs);
  EXPECT_THAT(render::render(report, render::Format::text, ""),
              HasSubstr("249 ms: 90 optimizer steps, 1.10 ms each, 3 evaluations."));
}

TEST(Phases, OneCallOfTheTrainedModelNowAndThenIsAnEvaluation) {
  // Also where the model was left in evaluation mode throughout.
  for (const bool is_left_so : {false, true}) {
    TrainingScene scene;
    for (int epoch = 0; epoch < 2; ++epoch) {
      scene.train(4);
      scene.infer(1);
    }
    for (Event& event : scene.trace.events) {
      if (!is_left_so || scene.trace.role(event) != Role::training_pass) continue;
      event.label = scene.trace.label(EventKind::scope, Role::inference_pass, "Net (Net)");
      event.correlation = kEvaluatesWithGradients;
    }
    const Report report = analyze(scene.trace);
    EXPECT_EQ(phase_us(report, "eval"), 2000) << is_left_so;
    EXPECT_EQ(phase_us(report, "forward"), 8 * 400) << is_left_so;
  }
}

TEST(Phases, WhatComesBeforeEachRoundOfTrainingIsARollout) {
  TrainingScene scene;
  for (int round = 0; round < 3; ++round) {
    scene.infer(50);
    scene.train(30);
  }
  const Report report = analyze(scene.trace);
  EXPECT_EQ(phase_us(report, "rollout"), 150'000);
  EXPECT_EQ(phase_us(report, "eval"), 0);
}

TEST(Phases, ATeacherInEveryStepIsPartOfTheForwardPass) {
  TrainingScene scene;
  for (int step = 0; step < 30; ++step) {
    scene.infer(20, "Teacher (Teacher)");
    scene.train(1);
  }
  const Report report = analyze(scene.trace);
  EXPECT_EQ(phase_us(report, "forward"), 30 * 20'400);
  EXPECT_EQ(report.steps().median_ns, 21'100 * kUs);
}

TEST(Phases, AnOptimizersClosureHasTheForwardAndBackwardPass) {
  TrainingScene scene;
  for (int step = 0; step < 20; ++step, scene.now_us += 100) {
    scene.host(EventKind::range, "Optimizer.step#SGD.step", scene.now_us, 1100, 3);
    scene.batch();
  }
  const Report report = analyze(scene.trace);
  EXPECT_EQ(phase_us(report, "backward"), 20 * 600);
  EXPECT_EQ(phase_us(report, "optimizer"), 20 * 100);
}

TEST(Phases, TheUsersRangesArePhasesUnlessOneWrapsTheLoop) {
  TrainingScene scene;
  for (int step = 0; step < 20; ++step) {
    scene.host(EventKind::range, "step " + std::to_string(step), scene.now_us, 1600);
    scene.host(EventKind::range, "augment", scene.now_us, 500);
    scene.now_us += 500;
    scene.train(1);
  }
  const Report report = analyze(scene.trace);
  EXPECT_EQ(phase_us(report, "augment"), 20 * 500);
  EXPECT_EQ(phase_us(report, "backward"), 20 * 600);
  EXPECT_EQ(phase_us(report, "step"), 0);
}

TEST(Phases, WorkOnADeviceBelongsToThePhaseAndModuleThatLaunchedIt) {
  Scene scene;
  for (int64_t start_us = 0; start_us < 100'000; start_us += 10'000) {
    scene.scope(Role::training_pass, "Net (Net)", start_us, 100, 1);
    scene.scope(Role::module, "Net.head (Linear)", start_us + 5, 50);
    scene.kernel(scene.launch(start_us + 10, 1), start_us + 20, 9000);
    scene.host(EventKind::range, "Optimizer.step#SGD.step", start_us + 200, 9800, 3);
    scene.call("cudaDeviceSynchronize", start_us + 210, 8815, 3);
  }
  const Report report = analyze(scene.trace);
  EXPECT_NEAR(phase_us(report, "forward"), 90'000, 1000);
  EXPECT_NEAR(report.modules.at({"Net", "head"}).forward_ns, 90'000 * kUs, 1000 * kUs);
}

TEST(StepUnits, AccumulatedBatchesAreOneStep) {
  TrainingScene scene;
  for (int step = 0; step < 20; ++step) {
    for (int batch = 0; batch < 3; ++batch) scene.batch();
    scene.update();
  }
  const StepStats steps = analyze(scene.trace).steps();
  EXPECT_EQ(steps.count + steps.warm_up, 20);
  EXPECT_EQ(steps.batches, 3);
  EXPECT_EQ(steps.unit, "optimizer step");
}

TEST(StepUnits, OptimizersOfOneClassAtOneLineTakeOneStepTogether) {
  TrainingScene scene;
  for (int step = 0; step < 60; ++step) {
    scene.batch();
    scene.update(1 + step % 3);
  }
  const StepStats steps = analyze(scene.trace).steps();
  EXPECT_EQ(steps.count + steps.warm_up, 20);
  EXPECT_EQ(steps.batches, 1);
}

TEST(StepUnits, OptimizersThatEachTrainForAWhileGoOnWithTheSteps) {
  TrainingScene scene;
  for (int step = 0; step < 60; ++step) {
    scene.batch();
    scene.update(1 + step / 10 % 3);
  }
  EXPECT_EQ(analyze(scene.trace).steps().count, 59);
}

TEST(StepUnits, OfTwoLoopsTheLongerHasTheSteps) {
  TrainingScene scene;
  scene.train(100);
  for (int step = 0; step < 20; ++step) {
    scene.batch(20'000);
    scene.update(2, 7);
  }
  const StepStats steps = analyze(scene.trace).steps();
  EXPECT_EQ(steps.count, 19);
  EXPECT_EQ(steps.place.line, 7);
}

TEST(StepUnits, TrainingCallsThatRunAheadShareTheWaitForThem) {
  Scene scene;
  for (int64_t step = 0; step <= 100; ++step) {
    const int64_t start_us = step / 10 * 10'000 + step % 10 * 50;
    scene.scope(Role::training_call, "update", start_us, 40, 1);
    scene.op("update", start_us, 40, 1);
  }
  const Report report = analyze(scene.trace);
  EXPECT_EQ(report.steps().unit, "update() call");
  EXPECT_EQ(report.steps().count, 100);
  EXPECT_EQ(report.steps().median_ns, 1000 * kUs);
}

TEST(StepUnits, StepsThatEndTogetherDoNotTakeNoTime) {
  Scene scene;
  for (int64_t step = 0; step <= 100; ++step)
    scene.scope(Role::training_call, "update", step / 10 * 10'000, 0, 1);
  for (int64_t time_us = 0; time_us < 100'000; time_us += 500)
    scene.sample(time_us, Activity::dispatcher, 1);
  EXPECT_NEAR(analyze(scene.trace).steps().median_ns, 1000 * kUs, 100 * kUs);
}

TEST(Generating, APrefillIsFollowedByCallsWithOneToken) {
  TrainingScene scene;
  for (int text = 0; text < 3; ++text) {
    scene.infer(1, "Lm (Lm)", 50 + 10 * text);
    scene.infer(9, "Lm (Lm)", 1);
  }
  const Report report = analyze(scene.trace);
  EXPECT_EQ(report.steps().unit, "token");
  EXPECT_EQ(report.steps().count, 27);
  EXPECT_EQ(phase_us(report, "prefill"), 3000);
  EXPECT_EQ(phase_us(report, "decode"), 27'000);
  EXPECT_EQ(report.generation.first_token.count(), 3);
  EXPECT_EQ(report.generation.later_tokens.quantile_ns(0.99), 1000 * kUs);
}

TEST(Generating, WithoutACacheTheTextGrowsUpToItsWindow) {
  TrainingScene scene;
  for (int64_t token = 0; token < 20; ++token)
    scene.infer(1, "Lm (Lm)", std::min<int64_t>(12, 5 + token));
  const Report report = analyze(scene.trace);
  EXPECT_EQ(report.steps().source, StepSource::token);
  EXPECT_EQ(report.steps().count, 19);
}

TEST(Generating, BatchesOfOneLengthAreNoTokens) {
  for (const int64_t length : {1, 16}) {
    TrainingScene scene;
    scene.infer(30, "Lm (Lm)", length);
    EXPECT_EQ(analyze(scene.trace).steps().source, StepSource::period) << length;
  }
}

TEST(ModuleTimes, PassesWithoutInnerModulesAreDividedAsTheOthers) {
  TrainingScene scene;
  scene.scope(Role::module, "Net.layers.0 (Linear)", 10, 100);
  scene.scope(Role::module, "Net.layers.1 (Linear)", 150, 200);
  scene.train(10);
  const Report report = analyze(scene.trace);
  EXPECT_EQ(report.modules.at({"Net", ""}).forward_ns, 4000 * kUs);
  EXPECT_EQ(report.modules.at({"Net", "layers"}).forward_ns, 3000 * kUs);
  EXPECT_EQ(report.modules.at({"Net", "layers.1"}).forward_ns, 2000 * kUs);
  EXPECT_THAT(render::render(report, render::Format::text, ""), HasSubstr("2 x Linear"));
}

TEST(ModuleTimes, ABackwardOperatorHasTheModuleOfItsForwardOne) {
  TrainingScene scene;
  for (int64_t step = 0; step < 10; ++step) {
    scene.scope(Role::module, "Net.head (Linear)", scene.now_us + 10, 100);
    scene.op("aten::addmm", scene.now_us + 20, 50).correlation = step + 1;
    scene.op("autograd::engine::evaluate_function: AddmmBackward0", scene.now_us + 450, 200)
        .correlation = step + 1;
    scene.train(1);
  }
  EXPECT_EQ(analyze(scene.trace).modules.at({"Net", "head"}).backward_ns, 2000 * kUs);
}

TEST(StepTrends, NameTheLineThatGrows) {
  TrainingScene growing;
  for (int64_t step = 0; step < 100; ++step) {
    growing.batch(400 + 100 * step);
    growing.update();
  }
  const StepTrend trend = analyze(growing.trace).trend;
  EXPECT_NEAR(trend.factor(), 6.5, 0.5);
  EXPECT_EQ(trend.place.line, 1);
  EXPECT_NEAR(trend.growth_ns, 8900 * kUs, 200 * kUs);

  TrainingScene hiccup;
  for (int64_t step = 0; step < 100; ++step) {
    hiccup.batch(step > 92 ? 9000 : 400);
    hiccup.update();
  }
  EXPECT_EQ(analyze(hiccup.trace).trend.first_ns, 0);
}

TEST(CallTrees, ARecursiveFunctionCountsOnceAndPruningKeepsTheSum) {
  CallTree tree{{{},
                 {0, "f", "a.py", 1, Owner::user, 10},
                 {1, "g", "a.py", 2, Owner::user, 1},
                 {2, "f", "a.py", 1, Owner::user, 2}}};
  ASSERT_EQ(tree.functions().size(), 2U);
  EXPECT_EQ(tree.functions().front().total_ns, 13);
  EXPECT_EQ(tree.functions().front().self_ns, 12);
  tree += CallTree(tree);
  EXPECT_EQ(tree.nodes.size(), 4U);
  tree.prune(0.5);
  ASSERT_EQ(tree.nodes.size(), 2U);
  EXPECT_EQ(tree.nodes.back().self_ns, 26);
}

}  // namespace
}  // namespace gapscope::test
