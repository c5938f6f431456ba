// For each kind of finding, a program where it fires and a near miss where it must not.
#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "render/render.h"
#include "tests/support/program.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

using enum FindingKind;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kLarge = 1 << 20;

using Step = std::function<void(Program&, bool near_miss)>;

Report report_on(const Step& step, bool near_miss, bool has_device = false) {
  Program p;
  p.has_device = has_device;
  return p.report_on([&] { step(p, near_miss); });
}

double saving(const Report& report) {
  return saving_of(report, report.findings.ranked.at(0).saved_ns).expected;
}

/// The step makes the finding first, at the line; its near miss does not make it at all.
Report expect_finding(FindingKind kind, int32_t line, const Step& step, bool has_device = false) {
  const Report missed = report_on(step, true, has_device);
  EXPECT_EQ(std::ranges::count(missed.findings.ranked, kind, &Finding::kind), 0)
      << render::render(missed, Format::text, "");
  const Report report = report_on(step, false, has_device);
  const Finding& first = report.findings.ranked.at(0);
  EXPECT_EQ(std::pair(name_of(first.kind), first.place.line), std::pair(name_of(kind), line))
      << render::render(report, Format::text, "");
  EXPECT_LE(first.saved_ns.low, first.saved_ns.expected);
  EXPECT_GE(first.saved_ns.high, first.saved_ns.expected);
  return report;
}

void dependent_operators(Program& p, int count, int32_t line, int64_t kernel_us = 0) {
  Tensor x = p.old(4);
  for (int i = 0; i < count; ++i) x = p.run("aten::mul", line, {x}, kernel_us);
}

size_t compiled_call(Program& p, int32_t line, int64_t overhead_us, int64_t kernel_us = 0) {
  return p.around(EventKind::op, Role::compiled_call, "update", line, [&] {
    p.spend(overhead_us, Activity::dispatcher, line);
    p.spend(kernel_us, Activity::kernel, line);
  });
}

TEST(Findings, TinyOperatorsOnSeveralLinesAreOneFinding) {
  const Report report = expect_finding(tiny_operators, 11, [](Program& p, bool few) {
    p.matmul(5, 800);
    dependent_operators(p, few ? 3 : 50, 10);
    dependent_operators(p, few ? 3 : 150, 11);
  });
  ASSERT_EQ(report.findings.ranked.size(), 1);
  EXPECT_EQ(report.findings.ranked[0].other_places.at(0).line, 10);
  EXPECT_NEAR(saving(report), 0.47, 0.02);
}

void backward_pass(Program& p, int operators, bool trains) {
  p.around(EventKind::op, Role::backward,
           trains ? "torch::autograd::AccumulateGrad"
                  : "autograd::engine::evaluate_function: torch::autograd::AccumulateGrad",
           10, [&] { dependent_operators(p, operators, 10); });
}

TEST(Findings, CompilingAFewOperatorsPaysUnlessTheyAreTrainedThrough) {
  const Report report = expect_finding(tiny_operators, 10, [](Program& p, bool trains) {
    dependent_operators(p, 4, 10);
    backward_pass(p, 4, trains);
  });
  EXPECT_THAT(report.findings.ranked[0].advice, HasSubstr("torch.func.grad"));
  EXPECT_NEAR(saving(report), 1 - 10.0 / (4 + 3 * 4 + 15), 0.02);
}

TEST(Findings, EachLossAndEachOptimizerIsCompiledApart) {
  const auto compiled_saving = [](int losses) {
    Program p;
    const Report report = p.report_on([&] {
      for (int loss = 0; loss < losses; ++loss) {
        dependent_operators(p, 100 / losses, 10);
        backward_pass(p, 100 / losses, true);
        p.around(EventKind::range, Role::optimizer_step, "step", 10,
                 [&] { dependent_operators(p, 100 / losses, 10); });
      }
    });
    return saving_of(report, report.findings.fully_compiled_ns.value()).expected;
  };
  EXPECT_NEAR(compiled_saving(1), 1 - 70.0 / 300, 0.02);
  EXPECT_NEAR(compiled_saving(2), 1 - 140.0 / 300, 0.02);
}

TEST(Findings, CompilingAReluBeforeAFrozenLayerCostsTheStoreOfItsMask) {
  const auto saved_us = [](bool is_frozen) {
    Program p;
    const Report report = p.report_on([&] {
      dependent_operators(p, 1000, 10);
      const Tensor hidden = p.run("aten::relu", 11, {p.old(100'000)}, 30);
      p.around(EventKind::op, Role::backward, "MmBackward0", 12, [&] {
        p.run("aten::mm", 12, {is_frozen ? p.old(100'000) : hidden}, 100);
        p.run("aten::threshold_backward", 12, {p.old(100'000), hidden}, 30);
      });
    });
    return report.findings.fully_compiled_ns.value() * (1e-3 / 12);
  };
  const Estimate trained = saved_us(false);
  const Estimate frozen = saved_us(true);
  EXPECT_NEAR(trained.expected - frozen.expected, 800, 50);
  EXPECT_LT(trained.high - frozen.high, 400);
}

TEST(Findings, AFindingPaysForTheMasksOfTheRelusThatItCompilesAndNoOthers) {
  const auto saved_us = [](bool is_frozen, bool is_in_chain) {
    Program p;
    const Report report = p.report_on([&] {
      Tensor x = p.old(100'000);
      for (int i = 0; i < 8; ++i) x = p.run("aten::neg", 10, {x}, 1000);
      if (!is_in_chain) x = p.run("aten::mm", 11, {x}, 100);
      const Tensor hidden = p.run("aten::relu", 11, {x}, 1000);
      p.around(EventKind::op, Role::backward, "MmBackward0", 12, [&] {
        p.run("aten::mm", 12, {is_frozen ? p.old(100'000) : hidden}, 100);
        p.run("aten::threshold_backward", 12, {p.old(100'000), hidden}, 30);
      });
    });
    return report.findings.ranked.at(0).saved_ns.expected * (1e-3 / 12);
  };
  EXPECT_NEAR(saved_us(false, true) - saved_us(true, true), 800, 50);
  EXPECT_NEAR(saved_us(false, false) - saved_us(true, false), 0, 50);
}

TEST(Findings, ACompiledProgramIsSparedPageFaultsOnlyIfItsTemporariesAreFew) {
  const auto compiled_saving = [](int products) {
    Program p;
    const Report report = p.report_on([&] {
      for (int i = 0; i < products; ++i) p.run("matmul", 9, {p.old(kLarge)}, 4096);
    });
    return saving_of(report, report.findings.fully_compiled_ns.value()).expected;
  };
  EXPECT_NEAR(compiled_saving(6), 0.4, 0.03);
  EXPECT_NEAR(compiled_saving(30), 0, 0.01);
}

TEST(Findings, EagerDispatchesAreTinyByTheirSizeHoweverLongTheyAreTraced) {
  expect_finding(tiny_operators, 9, [](Program& p, bool is_large) {
    Tensor x = p.old(is_large ? kLarge : 1);
    for (int i = 0; i < 12; ++i) {
      x = p.run("multiply", 9, {x}, is_large ? 5000 : 0,
                [&] { p.spend(500, Activity::framework_python, 9); });
    }
  });
}

TEST(Findings, AnInnerLoopThatPassesForTheStepIsCompiledAsAWhole) {
  const auto report_with = [](bool carries_state) {
    Program p;
    p.clock(0, 0);
    for (int step = 0; step < 20; ++step) {
      Tensor x = p.old(4);
      for (int round = 0; round < 25; ++round)
        x = p.run("aten::add", 11, {p.run("aten::mul", 10, {carries_state ? x : p.old(4)})});
    }
    p.clock(p.now_us, p.now_us);
    return analyze(p.trace);
  };
  const Report report = report_with(true);
  EXPECT_EQ(report.findings.ranked.at(0).kind, tiny_operators);
  // One compiled call, at the cost of 10 operators, takes the place of 50.
  EXPECT_NEAR(saving(report), 0.79, 0.03);
  EXPECT_THAT(report.findings.ranked[0].evidence[0], HasSubstr("25 rounds"));
  EXPECT_THAT(nothing_to_gain_phrase(report_with(false)),
              HasSubstr("although framework overhead is 100%"));
}

TEST(Findings, ALoopsOwnPythonGoesWithIt) {
  const auto report_with = [](int64_t python_us) {
    Program p;
    return p.report_on([&] {
      for (int round = 0; round < 25; ++round) {
        p.spend(python_us, Activity::user_python, 9);
        p.run("aten::amin", 10, {p.run("aten::index", 10, {p.old(64)})});
      }
    });
  };
  EXPECT_EQ(report_with(8).findings.ranked.size(), 1);
  EXPECT_GT(saving(report_with(8)), 0.9);
  EXPECT_EQ(report_with(500).findings.ranked.at(0).kind, slow_user_code);
}

TEST(Findings, ALoopIsBatchedOnlyIfItsRoundsAreIndependent) {
  expect_finding(operator_loop, 10, [](Program& p, bool chained) {
    Tensor x = p.old(64);
    for (int round = 0; round < 25; ++round)
      x = p.run("aten::amin", 10, {p.run("aten::index", 10, {chained ? x : p.old(64)})});
  });
}

TEST(Findings, RoundsThatPassThroughPythonMayDependOnEachOther) {
  expect_finding(operator_loop, 10, [](Program& p, bool acts) {
    for (int round = 0; round < 25; ++round) {
      const Tensor action = p.run("aten::argmax", 10, {p.run("aten::lift_fresh", 10, {p.old(8)})});
      if (acts) p.run("aten::item", 10, {action});
    }
  });
}

TEST(Findings, ALoopThatStacksWhatItIndexesIsBatchedAndNotRead) {
  const auto advice = [](bool stacks) {
    Program p;
    const Report report = p.report_on([&] {
      for (int round = 0; round < 50; ++round) {
        p.run("aten::item", 10, {p.old(1)});
        p.run("aten::select", 10, {p.old(64)});
      }
      if (stacks) p.run("aten::stack", 10, {p.old(1)});
    });
    return report.findings.ranked.at(0).advice;
  };
  EXPECT_THAT(advice(false), HasSubstr(".tolist()"));
  EXPECT_THAT(advice(true), HasSubstr("gather"));
}

TEST(Findings, ABackwardPassThatAWindowCutsShortStillStoresItsGradients) {
  Program p;
  const Report report = p.report_on([&] {
    dependent_operators(p, 60, 10);
    const int64_t start_us = p.now_us;
    backward_pass(p, 60, false);
    p.scope(Role::backward, "backward", start_us, p.now_us - start_us, 10);
  });
  EXPECT_THAT(report.findings.ranked.at(0).advice, Not(HasSubstr("torch.func.grad")));
}

TEST(Findings, SmallJit) {
  const Report report = expect_finding(small_jit, 20, [](Program& p, bool large) {
    for (int call = 0; call < 50; ++call) compiled_call(p, 20, 8, large ? 400 : 0);
  });
  EXPECT_NEAR(saving(report), 0.96, 0.02);
}

TEST(Findings, LargePytree) {
  expect_finding(large_pytree, 20, [](Program& p, bool few) {
    p.describe(compiled_call(p, 20, 500, 500), few ? R"({"leaves":20})" : R"({"leaves":600})");
  });
}

TEST(Findings, PerParameterOptimizer) {
  expect_finding(per_parameter_optimizer, 30, [](Program& p, bool batched) {
    p.matmul(5, 500);
    p.around(EventKind::range, Role::optimizer_step, "Optimizer.step", 30, [&] {
      for (int parameter = 0; parameter < 20; ++parameter) {
        p.run("aten::item", 30, {p.old(1)});
        for (const char* name : {"aten::lerp_", "aten::sqrt", "aten::addcdiv_"})
          if (!batched) p.run(name, 30, {p.old(64)});
      }
      if (batched) p.run("aten::_fused_adam_", 30, {p.old(64)}, 100);
    });
  });
}

TEST(Findings, AChainIsFusedOnlyWhereIntermediatesAreNotNeededLater) {
  const Report report = expect_finding(fusable_chain, 10, [](Program& p, bool interleaved) {
    Tensor x = p.old(kLarge);
    for (int i = 0; i < 8; ++i) {
      x = p.run("aten::relu", 10, {x}, 1000);
      if (interleaved) x = p.run("aten::mm", 10, {x}, 1000);
    }
  });
  // One kernel of eight is left, at a slightly lower bandwidth.
  EXPECT_NEAR(saving(report), 0.85, 0.02);
  EXPECT_NEAR(us(report, Category::fusion_gap), 0.85 * 12 * 8000, 2000);
  EXPECT_THAT(render::render(report, Format::text, ""), HasSubstr("Fusion-bound"));
}

int64_t fusion_gap_us(const std::function<void(Program&, const Tensor&)>& step) {
  Program p;
  return us(p.report_on([&] { step(p, p.old(kLarge)); }), Category::fusion_gap) / 12;
}

TEST(FusionGaps, WhatTheBackwardPassReadsIsStillWritten) {
  const auto chain = [](bool saves) {
    return fusion_gap_us([&](Program& p, const Tensor& input) {
      std::vector<Tensor> results = {input};
      for (int i = 0; i < 4; ++i)
        results.push_back(p.run("aten::relu", 10, {results.back()}, 1000));
      if (!saves) return;
      p.around(EventKind::op, Role::backward, "backward", 12,
               [&] { p.run("aten::mm", 12, results, 10); });
    });
  };
  // Of 4 reads and 4 writes, which count double, 1 and 1 are left, or 1 and 4.
  EXPECT_NEAR(chain(false), 4000 * (1 - 1.15 * 3 / 12), 60);
  EXPECT_NEAR(chain(true), 4000 * (1 - 1.15 * 9 / 12), 60);
}

TEST(FusionGaps, ArithmeticStays) {
  const auto with = [](const char* name) {
    return fusion_gap_us([&](Program& p, const Tensor& input) {
      p.run("aten::neg", 10, {p.run(name, 10, {p.run("aten::neg", 10, {input}, 1000)}, 9000)},
            1000);
    });
  };
  EXPECT_NEAR(with("aten::erf"), 3000 * (1 - 1.15 / 3), 100);
}

TEST(FusionGaps, NoKernelHoldsBothEndsOfAResidualConnection) {
  EXPECT_EQ(fusion_gap_us([](Program& p, const Tensor& input) {
              const Tensor x = p.run("aten::relu", 10, {input}, 1000);
              p.run("aten::add", 10, {x, p.run("aten::mm", 10, {x}, 1000)}, 1000);
            }),
            0);
}

TEST(FusionGaps, WithoutEdgesOrderAndShapesGiveAWiderRange) {
  const auto report_with = [](bool edges, int64_t growth) {
    Program p;
    p.has_device = true;
    p.repeat(12, [&] {
      Tensor x = p.old(kLarge);
      for (int i = 0; i < 6; ++i, x.elements += growth) x = p.run("aten::relu", 10, {x}, 500);
    });
    if (!edges) p.trace.tensor_edges.clear();
    return analyze(p.trace);
  };
  const Estimate linked = report_with(true, 0).findings.ranked.at(0).saved_ns;
  const Estimate inferred = report_with(false, 0).findings.ranked.at(0).saved_ns;
  EXPECT_GT(inferred.high - inferred.low, 1.4 * (linked.high - linked.low));
  EXPECT_THAT(report_with(false, 1).findings.ranked, testing::IsEmpty());
}

TEST(Findings, GraphBreak) {
  expect_finding(graph_break, 14, [](Program& p, bool breaks_elsewhere) {
    if (p.now_us == 0) {
      p.describe(p.around(EventKind::compile, Role::none, "graph break", 14, [] {}),
                 R"({"reason":"a print"})");
    }
    compiled_call(p, 20, 40, 200);
    if (!breaks_elsewhere) compiled_call(p, 14, 40, 200);
  });
}

TEST(Findings, RecompilesMustRecur) {
  const Report report = expect_finding(recompiles, 18, [](Program& p, bool once) {
    if (!once || p.now_us == 0) {
      const size_t event = p.around(EventKind::compile, Role::none, "compile update", 18,
                                    [&] { p.spend(3000, Activity::compile, 18); });
      p.describe(event, R"({"function":"update","reason":"rate changed"})");
    }
    p.matmul(5, 1000);
  });
  EXPECT_NEAR(saving(report), 0.75, 0.01);
  EXPECT_THAT(report.findings.ranked[0].evidence.back(), HasSubstr("rate changed"));
}

void compile_at(Program& p, int32_t line, int32_t traced_line, std::string_view attributes) {
  p.describe(p.around(EventKind::compile, Role::none, "compile", line,
                      [&] {
                        p.spend(500, Activity::compile, line);
                        p.around(EventKind::compile, Role::none, "inner", traced_line,
                                 [&] { p.spend(1000, Activity::compile, traced_line); });
                      }),
             attributes);
}

TEST(Findings, OneCauseOfRecompilesIsOneFindingWithAllItsTracing) {
  Program p;
  const Report report = p.report_on([&] {
    compile_at(p, 18, 3, R"({"function":"tanh","reason":"a new shape"})");
    compile_at(p, 19, 4, R"({"function":"sum","reason":"a new shape"})");
    p.matmul(5, 1000);
  });
  ASSERT_EQ(report.findings.ranked.size(), 1);
  EXPECT_NEAR(saving(report), 0.75, 0.01);
}

TEST(Findings, RecompilesAreNotCreditedWithTheFirstCompilesOfTheirLine) {
  Program p;
  int64_t step = 0;
  const Report report = p.report_on([&] {
    compile_at(p, 18, 3, R"({"function":"tanh","reason":"a new shape"})");
    compile_at(p, 18, 3, R"({"function":"layer)" + std::to_string(++step) + R"("})");
    p.matmul(5, 1000);
  });
  EXPECT_NEAR(saving(report), 0.375, 0.02);
}

TEST(Findings, RecompilesAreNotCreditedWithAllOverheadOfTheirLine) {
  Program p;
  const Report report = p.report_on([&] {
    compile_at(p, 18, 3, R"({"function":"tanh","reason":"a new shape"})");
    p.spend(8500, Activity::framework_python, 18);
  });
  EXPECT_NEAR(saving(report), 0.17, 0.02);
}

TEST(Findings, TracingAloneIsNotCalledCompiling) {
  Program p;
  const Report report =
      p.report_on([&] { compile_at(p, 18, 3, R"({"function":"f","phase":"tracing"})"); });
  EXPECT_THAT(report.findings.ranked.at(0).summary, HasSubstr("f was traced"));
}

TEST(Findings, VectorizedCodeIsNotToldToVectorize) {
  const auto advice_on = [](Activity activity) {
    Program p;
    const Report report = p.report_on([&] {
      p.spend(3000, activity, 17);
      p.matmul(5, 3000);
    });
    return report.findings.ranked.at(0).advice;
  };
  EXPECT_THAT(advice_on(Activity::user_python), HasSubstr("Python loop"));
  EXPECT_THAT(advice_on(Activity::user_native), HasSubstr("Do less of it"));
}

TEST(Findings, BatchesThatRecurAreNotTheSameData) {
  const auto summary_with = [](int batches) {
    Program p;
    int step = 0;
    const Report report = p.report_on([&] {
      const size_t upload = p.around(EventKind::range, Role::conversion, "upload", 19,
                                     [&] { p.spend(3000, Activity::conversion, 19); });
      p.describe(upload, fmt::format(R"({{"source":{}}})", step++ % batches), 1'000'000);
      compiled_call(p, 19, 10, 990);
    });
    return report.findings.ranked.at(0).summary;
  };
  EXPECT_THAT(summary_with(1), testing::StartsWith("The same 1.00 MB"));
  EXPECT_THAT(summary_with(3), testing::StartsWith("1.00 MB"));
}

TEST(Findings, WithoutStepsOnlyADominantCauseIsNamed) {
  const auto findings_with = [](int64_t python_us) {
    Program p;
    p.clock(0, 0);
    p.spend(python_us, Activity::user_python, 3);
    p.matmul(5, 8000);
    p.clock(p.now_us, p.now_us);
    return analyze(p.trace).findings.ranked.size();
  };
  EXPECT_EQ(findings_with(2000), 0);
  EXPECT_EQ(findings_with(8000), 1);
}

TEST(Findings, GcPauses) {
  const Report report = expect_finding(gc_pauses, 19, [](Program& p, bool brief) {
    p.around(EventKind::gc, Role::none, "gc", 19,
             [&] { p.spend(brief ? 50 : 3000, Activity::gc, 19); });
    p.matmul(5, 3000);
  });
  EXPECT_NEAR(saving(report), 0.5, 0.01);
}

TEST(Findings, SlowUserCodeIsNotTheGlueBetweenOperators) {
  const Report report = expect_finding(slow_user_code, 17, [](Program& p, bool is_glue) {
    for (int i = 0; i < 100; ++i) {
      p.spend(is_glue ? 2 : 30, Activity::user_python, 17);
      if (is_glue) p.run("aten::add", 17, {p.old(4)});
    }
    p.matmul(5, 3000);
  });
  EXPECT_NEAR(saving(report), 0.47, 0.02);
}

TEST(Findings, ALineThatAnotherThreadRunsIsOneFindingWithItsComprehension) {
  Program p;
  const TrackId helper = p.add_thread(101);
  const Report report = p.report_on([&] {
    for (const std::string_view function : {"prepare", "<listcomp>"}) {
      const FrameId frame =
          p.trace.frames.intern({p.trace.strings.intern("/src/train.py"),
                                 p.trace.strings.intern(function), 7, Owner::user});
      for (int64_t at_us = p.now_us; at_us < p.now_us + 20'000; at_us += 4000) {
        p.trace.samples.push_back(
            {at_us * kUs, helper, p.trace.push_frame({}, frame), {}, Activity::user_python, false});
      }
      p.spend(20'000, Activity::lock, 12);
    }
    p.matmul(5, 3000);
  });
  ASSERT_EQ(std::ranges::count(report.findings.ranked, slow_user_code, &Finding::kind), 1);
  EXPECT_THAT(report.findings.ranked[0].summary, HasSubstr("in prepare"));
}

TEST(Findings, BlockingIoIsNotALock) {
  expect_finding(blocking_io, 9, [](Program& p, bool locked) {
    p.spend(1000, locked ? Activity::lock : Activity::io, 9);
    p.matmul(5, 1000);
  });
}

TEST(Findings, ListConversionIsNotACast) {
  expect_finding(list_conversion, 15, [](Program& p, bool casts) {
    const auto convert = [&] { p.spend(2000, Activity::conversion, 15); };
    if (!casts) convert();
    p.run("aten::lift_fresh", 15, {p.old(kLarge)}, 0, [&] {
      if (casts) p.around(EventKind::op, Role::conversion, "aten::_to_copy", 15, convert);
    });
    p.matmul(5, 1000);
  });
}

TEST(Findings, AnUploadIsRepeatedOnlyIfItsSourceIsTheSame) {
  const Report report = expect_finding(repeated_conversion, 19, [](Program& p, bool fresh) {
    const size_t upload = p.around(EventKind::range, Role::conversion, "upload", 19,
                                   [&] { p.spend(3000, Activity::conversion, 19); });
    p.describe(upload, fmt::format(R"({{"source":{}}})", fresh ? p.now_us : 7), kLarge);
    compiled_call(p, 19, 10, 990);
  });
  EXPECT_NEAR(saving(report), 0.75, 0.01);
}

TEST(Findings, ACastIsRepeatedOnlyIfNothingWritesItsInput) {
  expect_finding(repeated_conversion, 12, [](Program& p, bool computed) {
    const Tensor data{kLarge, "float32", 1'000'000};
    p.run("aten::to", 12, {computed ? p.run("aten::mm", 11, {data}, 1000) : data}, 0, [&] {
      p.around(EventKind::op, Role::none, "aten::copy_", 12,
               [&] { p.spend(1000, Activity::conversion, 12); });
    });
  });
}

TEST(Findings, Float64MattersOnlyInLargeKernels) {
  expect_finding(float64, 8, [](Program& p, bool is_scalar) {
    p.run("aten::mm", 8, {p.old(kLarge, is_scalar ? "float32" : "float64"), p.old(1, "float64")},
          2000);
  });
}

TEST(Findings, ASlowKernelIsSlowBeyondWhatCachesExplain) {
  expect_finding(slow_kernel, 8, [](Program& p, bool only_cold) {
    p.run("aten::mul", 7, {p.old(16384)}, 10);
    p.run("aten::mul", 8, {p.old(16384)}, only_cold ? 50 : 300);
  });
}

TEST(Findings, PageFaultsAreNoSlowKernel) {
  expect_finding(slow_kernel, 8, [](Program& p, bool is_large) {
    p.run("aten::mul", 7, {p.old(is_large ? kLarge : 16384)}, 100);
    p.run("aten::mul", 8, {p.old(is_large ? kLarge : 16384)}, 3000);
  });
}

TEST(Findings, TooManyThreads) {
  expect_finding(too_many_threads, 8, [](Program& p, bool mostly_works) {
    p.native_stack = p.trace.push_frame(
        {}, p.trace.frames.intern({p.trace.strings.intern("/lib/libgomp.so.1")}));
    p.matmul(8, mostly_works ? 300 : 900);
    p.native_stack = {};
    p.matmul(8, mostly_works ? 700 : 100);
  });
}

TEST(DeviceFindings, LaunchBoundOnlyIfTheDeviceStarves) {
  const Report report = expect_finding(
      launch_bound, 10,
      [](Program& p, bool busy) {
        Tensor x = p.old(4);
        for (int i = 0; i < 50; ++i) {
          p.spend(22, Activity::framework_python, 10);
          x = p.run("aten::mm", 10, {x}, busy ? 100 : 5);
        }
      },
      true);
  // A launch every 30 us becomes a 5 us kernel and its gap.
  EXPECT_NEAR(saving(report), 0.8, 0.02);
  EXPECT_TRUE(report.findings.cuda_graph_ns.has_value());
}

TEST(DeviceFindings, DataLoadingThatTheDeviceHidesCostsNothing) {
  expect_finding(
      data_loading, 3,
      [](Program& p, bool hidden) {
        p.around(EventKind::range, Role::data_loading, "loader", 3,
                 [&] { p.spend(2000, Activity::data_loading, 3); });
        p.matmul(5, hidden ? 8000 : 500);
      },
      true);
}

void read_between_host_work(Program& p, bool nothing_follows) {
  p.matmul(85, 2000);
  p.run("aten::item", 91, {p.old(1)}, 0, [&] { p.move(91, CopyDirection::DtoH, 4, 2); });
  p.spend(nothing_follows ? 5 : 1500, Activity::user_native, 92);
}

TEST(DeviceFindings, ASyncMattersOnlyIfTheHostHasWorkToOverlap) {
  const Report report = expect_finding(hidden_sync, 91, read_between_host_work, true);
  EXPECT_NEAR(saving(report), 1500.0 / 3500, 0.02);
  // Removing the wait hides the host's work, so speeding that up as well adds next to nothing.
  ASSERT_EQ(report.findings.ranked.size(), 2);
  EXPECT_NEAR(saving_of(report, report.findings.all_fixes_ns.value_or(Estimate{})).expected,
              saving(report), 0.03);
}

TEST(DeviceFindings, AnInnocentReadIsCleared) {
  const Report report = report_on(read_between_host_work, true, true);
  ASSERT_EQ(report.findings.cleared.size(), 1);
  const ClearedSuspect& suspect = report.findings.cleared[0];
  EXPECT_EQ(std::pair(suspect.place.line, suspect.counted_at.line), std::pair(91, 85));
  EXPECT_THAT(suspect.summary, HasSubstr("its copy is 4 B and takes 2.00 us"));
  for (const Format format : all_values<Format>())
    EXPECT_THAT(render::render(report, format, ""), HasSubstr("No finding"));
}

TEST(DeviceFindings, SmallCopies) {
  expect_finding(
      small_copies, 12,
      [](Program& p, bool few) {
        for (int i = 0; i < (few ? 4 : 40); ++i) p.move(12, CopyDirection::HtoD, 64, 2);
        p.matmul(13, 100);
      },
      true);
}

TEST(DeviceFindings, PageableCopies) {
  expect_finding(
      pageable_copies, 12,
      [](Program& p, bool pinned) {
        p.move(12, CopyDirection::HtoD, 40 * kLarge, 4000,
               pinned ? HostMemory::pinned : HostMemory::pageable);
        p.matmul(13, 1000);
      },
      true);
}

TEST(Findings, RanksShareOneFindingAndEveryFormatShowsIt) {
  const Step step = [](Program& p, bool) { dependent_operators(p, 100, 10); };
  Report report = report_on(step, false);
  const double alone = saving(report);
  merge(report, report_on(step, false));
  ASSERT_EQ(report.findings.ranked.size(), 1);
  EXPECT_NEAR(saving(report), alone, 1e-6);
  for (const Format format : all_values<Format>()) {
    EXPECT_THAT(render::render(report, format, ""),
                testing::AllOf(HasSubstr("100 tiny operators a step"), HasSubstr("torch.compile")));
  }
}

}  // namespace
}  // namespace gapscope::test
