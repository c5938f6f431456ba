// Findings inside compute: for each, a program where it fires and a near miss where it must not.
#include <gmock/gmock.h>

#include "render/render.h"
#include "tests/support/shaped_program.h"

namespace gapscope::test {
namespace {

using enum FindingKind;
using testing::HasSubstr;

struct Found {
  Finding finding;
  double saving = 0;
};

/// `set_up` returns the step. The program makes the finding first; its near miss does not make it.
Found expect_first(FindingKind kind, int32_t line,
                   const std::function<std::function<void()>(ShapedProgram&, bool)>& set_up,
                   bool on_gpu = false) {
  ShapedProgram near(on_gpu);
  const Report missed = near.report_on(set_up(near, true));
  EXPECT_EQ(std::ranges::count(missed.findings.ranked, kind, &Finding::kind), 0)
      << render::render(missed, render::Format::text, "");
  ShapedProgram p(on_gpu);
  const Report report = p.report_on(set_up(p, false));
  const Finding first = report.findings.ranked.empty() ? Finding{} : report.findings.ranked.front();
  EXPECT_EQ(std::pair(name_of(first.kind), first.place.line), std::pair(name_of(kind), line))
      << render::render(report, render::Format::text, "");
  return {first, render::saving_of(report, first.saved_ns).expected};
}

int32_t line_to_edit(const Found& found) {
  return found.finding.fix_at.value_or(SourceLocation{}).line;
}

TEST(SlowKernels, Float32LeavesTensorCoresIdle) {
  const auto set_up = [](ShapedProgram& p, bool in_tf32) {
    if (in_tf32) p.kernel_name = "sm80_xmma_gemm_tf32f32_tf32f32_f32_tn_n";
    return [&p] {
      p.product(3, p.array({2048, 2048}), p.array({2048, 2048}), 1000);
      p.synchronize(4);
    };
  };
  const Found found = expect_first(idle_tensor_cores, 3, set_up, true);
  // TF32's peak is 8 times as high, and 60% as much of it is reached.
  EXPECT_NEAR(found.saving, 1 - 1 / 4.8, 0.03);
  EXPECT_THAT(found.finding.advice, HasSubstr("set_float32_matmul_precision"));
}

TEST(SlowKernels, ChannelsFirstOnACpu) {
  const Found found = expect_first(memory_layout, 3, [](ShapedProgram& p, bool is_last) {
    return [&p, is_last] {
      const Array image =
          p.apply("aten::convolution", 2, {p.array({1, 32, 50, 50}), p.array({32, 32, 3, 3})},
                  {1, 32, 50, 50}, 800, fmt::format(R"({{"channels_last":{:d}}})", is_last));
      p.apply("aten::max_pool2d", 3, {image}, {1, 32, 25, 25}, 1200);
    };
  });
  EXPECT_NEAR(found.saving, 0.59, 0.04);
}

TEST(SlowKernels, ReorderingOnAGpu) {
  const auto set_up = [](ShapedProgram& p, bool is_last) {
    return [&p, is_last] {
      p.enqueue(3, 300, is_last ? "scale_kernel" : "cudnn::ops::nchwToNhwcKernel<__half>");
      p.enqueue(3, 700, "sm80_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc");
      p.synchronize(4);
    };
  };
  EXPECT_NEAR(expect_first(memory_layout, 3, set_up, true).saving, 0.3, 0.02);
}

TEST(SlowKernels, AttentionWrittenOutUnlessItsWeightsAreUsed) {
  const Found found = expect_first(manual_attention, 4, [](ShapedProgram& p, bool keeps_weights) {
    return [&p, keeps_weights] {
      const Array scores = p.product(3, p.array({4, 256, 32}), p.array({4, 32, 256}), 400);
      const Array weights =
          p.apply("aten::softmax", 4, {p.apply("aten::div", 3, {scores}, scores.sizes, 300)},
                  scores.sizes, 1000);
      p.product(4, weights, p.array({4, 256, 32}), 300);
      if (keeps_weights) p.apply("aten::log", 5, {weights}, weights.sizes, 50);
    };
  });
  EXPECT_THAT(found.finding.advice, HasSubstr("scaled_dot_product_attention"));
  EXPECT_GT(found.saving, 0.4);
}

std::function<void()> training_a_table(ShapedProgram& p, bool is_tied, std::string_view optimizer) {
  p.note("embedding made", 1, R"({"rows":100000,"width":16,"sparse":0})");
  p.records_graph = true;
  return [&p, is_tied, optimizer, table = p.array({100'000, 16})] {
    const Array indices = p.array({64}, "int64");
    const Array rows = p.apply("aten::embedding", 3, {table, indices}, {64, 16}, 10);
    p.product(4, rows, p.array({16, is_tied ? 100'000 : 50'000}), 2000);
    Array gradient;
    p.backward_of(rows, 5, [&] {
      gradient = p.apply("aten::embedding_dense_backward", 5, {rows, indices}, table.sizes, 1000);
    });
    p.update(
        6,
        [&] {
          p.apply("aten::add_", 6, {table, gradient}, table.sizes, 1000);
        },
        optimizer);
  };
}

TEST(SlowKernels, ADenseGradientUnlessTheTableIsTied) {
  const Found found = expect_first(dense_embedding_gradient, 3, [](ShapedProgram& p, bool is_tied) {
    return training_a_table(p, is_tied, "SGD");
  });
  EXPECT_NEAR(found.saving, 0.5, 0.02);
  EXPECT_EQ(line_to_edit(found), 1);
  const Found with_adam = expect_first(
      dense_embedding_gradient, 3,
      [](ShapedProgram& p, bool is_tied) { return training_a_table(p, is_tied, "Adam"); });
  EXPECT_THAT(with_adam.finding.advice, HasSubstr("Adam does not take sparse gradients"));
  EXPECT_EQ(with_adam.finding.remedy, "");
}

TEST(SlowKernels, ASparseGradientIsARemedyOnlyIfNothingElseMustChange) {
  const auto with = [](int momentum) {
    const auto set_up = [&](ShapedProgram& p, bool is_tied) {
      p.note(
          "optimizer options", 2,
          fmt::format(R"({{"class":"SGD","momentum":{},"weight_decay":0,"fused":0}})", momentum));
      return training_a_table(p, is_tied, "SGD");
    };
    return expect_first(dense_embedding_gradient, 3, set_up).finding.remedy;
  };
  EXPECT_EQ(with(0), "sparse=True");
  EXPECT_EQ(with(1), "");
}

TEST(SlowKernels, OneRowAtATimeUnlessEachNeedsTheLast) {
  expect_first(small_products, 3, [](ShapedProgram& p, bool recurs) {
    return [&p, recurs, weight = p.array({1000, 1000}), state = p.array({1, 1000})]() mutable {
      state = p.product(3, recurs ? state : p.array({1, 1000}), weight, 400);
    };
  });
}

TEST(SlowKernels, OddSizesOnAGpu) {
  const auto set_up = [](ShapedProgram& p, bool is_aligned) {
    p.kernel_name = fmt::format("cutlass_75_tensorop_bf16_s1688gemm_bf16_256x128_tn_align{}",
                                is_aligned ? 8 : 1);
    return [&p] {
      p.product(3, p.array({1024, 768}, "bfloat16"), p.array({768, 50'257}, "bfloat16"), 1500);
      p.synchronize(4);
    };
  };
  EXPECT_THAT(expect_first(small_products, 3, set_up, true).finding.advice,
              HasSubstr("multiple of 8"));
}

TEST(SlowKernels, ACopyThatReplacesItsSource) {
  const Found found = expect_first(needless_copy, 3, [](ShapedProgram& p, bool keeps_source) {
    return [&p, keeps_source, buffer = p.array({10'000, 100})]() mutable {
      const Array copy = p.apply(
          "aten::index_put", 3, {buffer, p.array({1}, "int64"), p.array({100})}, buffer.sizes, 800);
      if (!keeps_source) buffer = copy;
      p.product(4, p.array({200, 200}), p.array({200, 200}), 200);
    };
  });
  EXPECT_NEAR(found.saving, 0.78, 0.02);
}

TEST(SlowKernels, AnArgumentThatIsNotDonated) {
  const Found found = expect_first(needless_copy, 3, [](ShapedProgram& p, bool is_donated) {
    return [&p, is_donated] {
      p.apply("add_row", 3, {p.array({10'000, 100})}, {10'000, 100}, 800,
              fmt::format(R"({{"flops":100,"bytes_accessed":8000000,"copied_bytes":{}}})",
                          is_donated ? 0 : 4'000'000));
    };
  });
  EXPECT_THAT(found.finding.evidence.at(0), HasSubstr("not donated"));
}

bool finds(FindingKind kind, ShapedProgram& p, const std::function<void()>& step) {
  return std::ranges::count(p.report_on(step).findings.ranked, kind, &Finding::kind) > 0;
}

TEST(SlowKernels, AttentionWithCappedScoresCannotBeFused) {
  ShapedProgram p;
  EXPECT_FALSE(finds(manual_attention, p, [&] {
    const Array scores = p.product(3, p.array({4, 256, 32}), p.array({4, 32, 256}), 400);
    const Array capped = p.apply("aten::tanh", 3, {scores}, scores.sizes, 300);
    p.product(4, p.apply("aten::softmax", 4, {capped}, scores.sizes, 1000), p.array({4, 256, 32}),
              300);
  }));
}

TEST(SlowKernels, ASoftmaxByHandCountsButAnExponentialAloneDoesNot) {
  expect_first(manual_attention, 4, [](ShapedProgram& p, bool is_a_kernel_method) {
    return [&p, is_a_kernel_method] {
      const Array scores = p.product(3, p.array({4, 256, 32}), p.array({4, 32, 256}), 400);
      Array weights = p.apply("aten::exp", 4, {scores}, scores.sizes, 1000);
      if (!is_a_kernel_method)
        weights =
            p.apply("aten::div", 4, {weights, p.apply("aten::sum", 4, {weights}, {4, 256, 1}, 100)},
                    scores.sizes, 300);
      p.product(5, weights, p.array({4, 256, 32}), 300);
    };
  });
}

TEST(SlowKernels, AnIndexedParameterHasADenseGradientButAnIndexedResultNeedsOne) {
  expect_first(dense_embedding_gradient, 3, [](ShapedProgram& p, bool is_computed) {
    p.records_graph = true;
    return [&p, is_computed, parameter = p.array({100'000, 16})] {
      const Array table =
          is_computed ? p.apply("aten::relu", 2, {parameter}, parameter.sizes, 10) : parameter;
      const Array rows = p.apply("aten::index", 3, {table, p.array({64}, "int64")}, {64, 16}, 10);
      p.backward_of(rows, 5, [&] { p.apply("aten::new_zeros", 5, {rows}, table.sizes, 1000); });
      if (is_computed)
        p.backward_of(table, 5, [&] { p.apply("aten::mul", 5, {table}, table.sizes, 10); });
    };
  });
}

TEST(SlowKernels, ATableUnderAPenaltyNeedsItsWholeGradient) {
  expect_first(dense_embedding_gradient, 3, [](ShapedProgram& p, bool is_in_loss) {
    p.records_graph = true;
    return [&p, is_in_loss, table = p.array({100'000, 16})] {
      const Array indices = p.array({64}, "int64");
      const Array rows = p.apply("aten::embedding", 3, {table, indices}, {64, 16}, 10);
      const Array squares = p.apply("aten::pow", 4, {table}, table.sizes, 100);
      if (is_in_loss)
        p.backward_of(squares, 5, [&] { p.apply("aten::mul", 5, {table}, table.sizes, 100); });
      p.backward_of(rows, 5, [&] {
        p.apply("aten::embedding_dense_backward", 5, {rows, indices}, table.sizes, 1000);
      });
    };
  });
}

TEST(SlowKernels, ReorderingThatChannelsLastWouldLeave) {
  const auto finds_for = [](const Sizes& input, const Sizes& weight, bool is_last) {
    ShapedProgram p(true);
    p.kernel_name = "cudnn::ops::nchwToNhwcKernel<__half>";
    return finds(memory_layout, p, [&] {
      p.apply("aten::convolution", 3, {p.array(input), p.array(weight)}, input, 300,
              fmt::format(R"({{"channels_last":{:d}}})", is_last));
      p.enqueue(3, 700, "sm80_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc");
      p.synchronize(4);
    });
  };
  EXPECT_TRUE(finds_for({1, 32, 50, 50}, {32, 32, 3, 3}, false));
  EXPECT_FALSE(finds_for({1, 32, 50, 50}, {32, 32, 3, 3}, true));
  EXPECT_FALSE(finds_for({1, 32, 2500}, {32, 32, 3}, false));
}

TEST(SlowKernels, AnExpandedMatrixButNotOneForEachRow) {
  expect_first(small_products, 3, [](ShapedProgram& p, bool are_distinct) {
    return [&p, are_distinct] {
      const Sizes all = {64, 100, 100};
      const Array weights =
          are_distinct ? p.array(all) : p.apply("aten::expand", 2, {p.array({100, 100})}, all, 0);
      p.product(3, p.array({64, 1, 100}), weights, 1000);
    };
  });
}

TEST(SlowKernels, TensorCoresThatAreAllowedAlreadyAreNoFinding) {
  ShapedProgram p(true);
  p.note("setting", 1, R"({"name":"matmul_precision","value":"high"})");
  EXPECT_FALSE(finds(idle_tensor_cores, p, [&] {
    p.product(3, p.array({2048, 2048}), p.array({2048, 2048}), 1000);
    p.synchronize(4);
  }));
}

TEST(SlowKernels, ACopyIsNeededIfItsSourceIsReadAgain) {
  ShapedProgram p;
  Array values = p.array({10'000, 100});
  EXPECT_FALSE(finds(needless_copy, p, [&] {
    const Array next = p.apply("aten::index_put", 3,
                               {values, p.array({1}, "int64"), p.array({100})}, values.sizes, 800);
    p.apply("aten::sub", 4, {next, values}, values.sizes, 800);
    values = next;
  }));
}

TEST(SampledOperations, AWindowThatOpensInAnOptimizersStepHasItsOperators) {
  ShapedProgram p;
  p.trace.capture.windowed = true;
  p.clock(0, 0);
  for (int step = 0; step < 12; ++step) {
    p.spend(50, Activity::framework_python, 5);
    p.update(
        6,
        [&] {
          const int64_t start_us = p.now_us;
          for (int64_t tensor = 1; tensor <= 40; ++tensor) {
            const Array weight = p.array({tensor});
            p.apply("aten::add_", 6, {p.apply("aten::mul_", 6, {weight}, weight.sizes, 0)},
                    weight.sizes, 0);
          }
          p.trace.windows.push_back({p.process, start_us * kUs, p.now_us * kUs});
        },
        "Adam");
  }
  p.clock(p.now_us, p.now_us);
  EXPECT_EQ(name_of(analyze(p.trace).findings.ranked.at(0).kind), "per_parameter_optimizer");
}

TEST(NeedlessWork, ADenseBlockIsNoGrowingTensor) {
  ShapedProgram p;
  EXPECT_FALSE(finds(growing_concatenation, p, [&] {
    Array features = p.array({100, 800});
    for (int layer = 0; layer < 4; ++layer) {
      const Array more = p.product(3, features, p.array({features.sizes[1], 10}), 100);
      features = p.apply("aten::cat", 4, {features, more}, {100, features.sizes[1] + 10}, 200);
    }
  }));
}

TEST(NeedlessWork, ATensorThatGrowsByConcatenation) {
  const Found found =
      expect_first(growing_concatenation, 4, [](ShapedProgram& p, bool starts_anew) {
        return [&p, starts_anew, all = p.array({10'000, 100})]() mutable {
          const Array piece = p.product(3, p.array({100, 100}), p.array({100, 100}), 100);
          p.run_under("at::_ops::cat::call(c10::IListRef<at::Tensor> const&, long)");
          const Array joined =
              p.apply("aten::cat", 4, {all, piece}, {all.sizes[0] + 100, 100}, 900);
          p.run_under("");
          if (!starts_anew) all = joined;
        };
      });
  EXPECT_NEAR(found.saving, 0.89, 0.02);
}

TEST(NeedlessWork, APrefixThatIsComputedAgain) {
  const Found found = expect_first(recomputed_prefix, 3, [](ShapedProgram& p, bool is_sorted) {
    return [&p, is_sorted, weight = p.array({500, 500}), step = int64_t{0}]() mutable {
      ++step;
      const int64_t length = 100 + (is_sorted ? step * 2 / 3 : step);
      p.product(3, p.array({2 * length, 500}), weight, 15 * length);
    };
  });
  // What is left is to read 1 MB of weights.
  EXPECT_NEAR(found.saving, 0.91, 0.02);
}

TEST(NeedlessWork, GradientsThatNoOptimizerUses) {
  const Found found = expect_first(unused_gradients, 3, [](ShapedProgram& p, bool is_read) {
    p.note("unoptimized parameters", 1, R"({"parameters":1,"elements":90000,"module":"Net.body"})");
    p.records_graph = true;
    return [&p, is_read, body = p.array({300, 300}), head = p.array({300, 300})] {
      const Array hidden = p.product(3, p.array({300, 300}), body, 1000);
      const Array result = p.product(4, hidden, head, 1000);
      Array of_head;
      Array of_hidden;
      Array of_body;
      p.backward_of(result, 5, [&] {
        of_head = p.product(5, hidden, result, 1000);
        of_hidden = p.product(5, result, head, 1000);
      });
      p.backward_of(hidden, 5, [&] { of_body = p.product(5, hidden, of_hidden, 1000); });
      if (is_read) p.apply("aten::sub_", 7, {body, of_body}, body.sizes, 10);
      p.update(6, [&] { p.apply("aten::add_", 6, {head, of_head}, head.sizes, 10); });
    };
  });
  EXPECT_NEAR(found.saving, 0.4, 0.01);
  EXPECT_EQ(line_to_edit(found), 1);
}

TEST(NeedlessWork, AGraphThatNoBackwardPassFollows) {
  expect_first(unused_graph, 3, [](ShapedProgram& p, bool goes_back) {
    p.records_graph = true;
    p.graph_us = 30;
    return [&p, goes_back] {
      const Array result = p.product(3, p.array({100, 100}), p.array({100, 100}), 100);
      if (goes_back) p.backward_of(result, 4, [&] { p.product(4, result, result, 100); });
    };
  });
}

TEST(NeedlessWork, AGraphIsNotUnusedWhereBackwardPassesComeAStepLater) {
  const Found found = expect_first(unused_graph, 3, [](ShapedProgram& p, bool comes_later) {
    p.records_graph = true;
    p.graph_us = 60;
    return [&p, comes_later, weight = p.array({100, 100}), last = Array{}]() mutable {
      p.product(3, p.array({100, 100}), weight, 200);
      const Array result = p.product(3, p.array({100, 100}), weight, 200);
      p.backward_of(comes_later ? last : result, 4, [&] { p.product(4, result, weight, 200); });
      p.update(5, [&] { p.apply("aten::add_", 5, {weight}, weight.sizes, 10); });
      last = result;
    };
  });
  EXPECT_THAT(found.finding.advice, HasSubstr("These lines also run for gradients"));
}

TEST(NeedlessWork, PaddingBeyondTheLongestRow) {
  const Found found = expect_first(padding, 3, [](ShapedProgram& p, bool is_tight) {
    p.note("padding", 2,
           fmt::format(
               R"({{"rows":8,"length":100,"padding_permille":{},"beyond_longest_permille":{}}})",
               is_tight ? 300 : 700, is_tight ? 0 : 600));
    return [&p] {
      p.product(3, p.array({800, 300}), p.array({300, 300}), 2000);
      p.product(4, p.array({330, 330}), p.array({330, 630}), 2000);
    };
  });
  // The second product has nothing to do with the batch.
  EXPECT_NEAR(found.saving, 0.3, 0.01);
}

/// 70% of 8 rows of 100 positions are padding, and the images are as wide as the rows are long.
std::function<void()> padded_texts(ShapedProgram& p, int beyond_longest_permille, bool has_images) {
  p.note("padding", 2,
         fmt::format(
             R"({{"rows":8,"length":100,"padding_permille":700,"beyond_longest_permille":{}}})",
             beyond_longest_permille));
  return [&p, has_images] {
    p.product(3, p.array({800, 300}), p.array({300, 300}), 2000);
    if (!has_images) return;
    p.apply("aten::convolution", 4, {p.array({8, 3, 100, 100}), p.array({16, 3, 3, 3})},
            {8, 16, 100, 100}, 2000);
  };
}

TEST(NeedlessWork, ImagesDoNotShrinkWithThePadding) {
  const Found found = expect_first(padding, 3, [](ShapedProgram& p, bool lengths_vary) {
    return padded_texts(p, lengths_vary ? 0 : 600, true);
  });
  EXPECT_NEAR(found.saving, 0.3, 0.01);
}

TEST(NeedlessWork, RowsThatDifferWidelyAreBatchedByLength) {
  const Found found = expect_first(
      padding, 3, [](ShapedProgram& p, bool has_images) { return padded_texts(p, 0, has_images); });
  EXPECT_THAT(found.finding.advice, HasSubstr("Batch rows of like length"));
  EXPECT_NEAR(found.saving, 0.66, 0.02);
}

TEST(NeedlessWork, AnomalyDetectionIsNotBlamedOnTheOperators) {
  int32_t set_at = 1;
  const auto set_up = [&](ShapedProgram& p, bool is_off) {
    p.note("setting", set_at,
           fmt::format(R"({{"name":"anomaly_detection","value":"{}"}})", is_off ? "off" : "on"));
    return [&p] {
      Array x = p.array({4});
      for (int round = 0; round < 30; ++round) {
        p.run_under("torch::autograd::PyAnomalyMetadata::store_stack()");
        p.spend(90, Activity::framework_python, 3);
        p.run_under("");
        x = p.apply("aten::mul", 3, {x}, x.sizes, 8);
      }
    };
  };
  const Found found = expect_first(debugging_switch, 3, set_up);
  // Nine tenths, and a little for warmer caches.
  EXPECT_NEAR(found.saving, 0.927, 0.01);
  EXPECT_EQ(line_to_edit(found), 1);
  EXPECT_EQ(found.finding.remedy, "turn it off");
  set_at = 0;
  EXPECT_EQ(expect_first(debugging_switch, 3, set_up).finding.remedy, "");
}

}  // namespace
}  // namespace gapscope::test
