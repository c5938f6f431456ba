// FLOPs, peaks, and when there is nothing to gain.
#include <gmock/gmock.h>

#include "base/json.h"
#include "render/render.h"
#include "tests/support/shaped_program.h"

namespace gapscope::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

double flops_of(std::string_view name, const std::vector<Sizes>& inputs,
                const std::vector<Sizes>& outputs = {}) {
  const auto shapes_of = [](const std::vector<Sizes>& all) {
    std::vector<TensorShape> shapes;
    for (const Sizes& sizes : all) {
      TensorShape& shape = shapes.emplace_back(TensorShape{sizes, "float32"});
      shape.elements = sizes.empty() ? 0 : shape.volume();
    }
    return shapes;
  };
  return frameworks::product_cost_of(name, shapes_of(inputs), shapes_of(outputs))
      .value_or(frameworks::ProductCost{-1})
      .flops;
}

TEST(Flops, OfProductsFollowTheirShapes) {
  EXPECT_EQ(flops_of("aten::addmm", {{7}, {3, 5}, {5, 7}}), 2 * 3 * 5 * 7);
  EXPECT_EQ(flops_of("aten::bmm", {{2, 3, 5}, {2, 5, 7}}), 2 * 2 * 3 * 5 * 7);
  EXPECT_EQ(flops_of("aten::mv", {{3, 5}, {5}}), 2 * 3 * 5);
  // Eight heads of queries share two of keys.
  const std::vector<Sizes> attention = {{1, 8, 10, 4}, {1, 2, 20, 4}, {1, 2, 20, 6}};
  EXPECT_EQ(flops_of("aten::_scaled_dot_product_flash_attention", attention),
            2 * 8 * 10 * 20 * (4 + 6));
}

TEST(Flops, OfConvolutionsHeedGroupsTransposingAndWantedGradients) {
  const Sizes image = {2, 8, 10, 10};
  const double depthwise = 2 * 2 * 100 * 8 * 9;
  EXPECT_EQ(flops_of("aten::convolution", {image, {8, 1, 3, 3}}, {image}), depthwise);
  EXPECT_EQ(flops_of("aten::convolution", {image, {8, 8, 2, 2}}, {{2, 8, 20, 20}}),
            2 * 2 * 100 * 256);
  EXPECT_EQ(
      flops_of("aten::convolution_backward", {image, image, {8, 1, 3, 3}}, {{}, {8, 1, 3, 3}, {}}),
      depthwise);
  // Only padded, however much longer its result is.
  EXPECT_EQ(flops_of("aten::convolution", {{1, 8, 100}, {8, 8, 3}}, {{1, 8, 228}}), 2 * 228 * 192);
  EXPECT_EQ(flops_of("aten::convolution_backward", {image, image, {8, 1, 3, 3}}), 2 * depthwise);
}

TEST(Flops, AreUnknownWhereShapesDoNotFit) {
  EXPECT_EQ(flops_of("aten::mm", {{3, 0}, {0, 7}}), -1);
  EXPECT_EQ(flops_of("aten::addmm", {{3, 5}}), -1);
  EXPECT_EQ(flops_of("aten::convolution", {{2, 8, 10, 10}, {4, 8, 3, 3}}, {{2, 5, 8, 8}}), -1);
}

nlohmann::json json_report(const Report& report) {
  return parse_json(render::render(report, render::Format::json, ""));
}

/// 250 MFLOP take 2.5 ms at the peak.
Report report_on_product(int64_t kernel_us) {
  ShapedProgram p;
  return p.report_on([&] { p.product(3, p.array({500, 500}), p.array({500, 500}), kernel_us); });
}

TEST(Efficiency, NothingIsToGainOnlyNearThePeak) {
  const Report near = report_on_product(3125);
  const nlohmann::json efficiency = json_report(near)["efficiency"];
  EXPECT_NEAR(efficiency["flops_per_step"].get<double>(), 250e6, 1);
  EXPECT_NEAR(efficiency["mfu"].get<double>(), 0.8, 0.01);
  EXPECT_EQ(efficiency["operators"][0]["bound"], "arithmetic");
  EXPECT_EQ(efficiency["operators"][0]["line"], 3);
  EXPECT_THAT(render::nothing_to_gain_phrase(near), StartsWith("Nothing to gain"));
  EXPECT_THAT(render::nothing_to_gain_phrase(near), HasSubstr("Not examined"));
  EXPECT_THAT(render::render(near, render::Format::html, ""),
              HasSubstr(R"(aria-label="Roofline")"));
  EXPECT_THAT(render::nothing_to_gain_phrase(report_on_product(12'500)),
              HasSubstr("only 20% of the peak. Most is lost in aten::mm"));
}

TEST(Efficiency, ABusyGpuWithoutShapesIsNoCleanBill) {
  ShapedProgram p(true);
  const Report report = p.report_on([&] {
    p.enqueue(5, 5000, "ampere_bf16_s16816gemm_bf16_128x128");
    p.synchronize(6);
  });
  const std::string text = render::render(report, render::Format::text, "");
  EXPECT_THAT(text, Not(HasSubstr("Nothing to gain")));
  EXPECT_THAT(text, HasSubstr("could not be examined"));
  const nlohmann::json efficiency = json_report(report)["efficiency"];
  EXPECT_TRUE(efficiency["flops_per_s"].is_null());
  EXPECT_THAT(efficiency["operators"][0]["kernel"].get<std::string>(), HasSubstr("s16816gemm"));
}

TEST(Efficiency, ASparseProductsShapesAreNotBelieved) {
  EXPECT_TRUE(json_report(report_on_product(100))["efficiency"]["flops_per_s"].is_null());
}

TEST(Efficiency, AModuleHasTheWorkOfItsBackwardPassToo) {
  ShapedProgram p;
  p.records_graph = true;
  const Report report = p.report_on([&] {
    const int64_t start_us = p.now_us;
    const Array result = p.product(3, p.array({100, 100}), p.array({100, 100}), 100);
    p.scope(Role::training_pass, "Net.head (Linear)", start_us, p.now_us - start_us, 3);
    p.apply("aten::relu", 4, {result}, {100, 100}, 100);
    p.backward_of(result, 5, [&] { p.product(5, result, result, 100); });
  });
  const KernelTotals& head = report.efficiency.modules.at({"Net", "head"});
  EXPECT_NEAR(1e9 * head.gigaflops / report.efficiency.steps, 4e6, 1);
  const nlohmann::json operators = json_report(report)["efficiency"]["operators"];
  EXPECT_EQ(operators[1]["name"], "aten::relu");
  EXPECT_EQ(operators[1]["bound"], "memory");
}

TEST(Efficiency, AWindowInAnEvaluationIsNoPartOfAStep) {
  ShapedProgram p;
  p.trace.capture.windowed = true;
  p.clock(0, 0);
  // Each product takes 3125 us, with its call.
  const auto run_model = [&](Role role, int32_t line, int products, int recorded) {
    const int64_t start_us = p.now_us;
    for (int product = 0; product < products; ++product)
      p.product(line, p.array({500, 500}), p.array({500, 500}), 3123);
    p.scope(role, "Net (Net)", start_us, p.now_us - start_us, line);
    if (recorded > 0)
      p.trace.windows.push_back(
          {p.process, start_us * kUs, (start_us + int64_t{3125} * recorded) * kUs});
  };
  for (int step = 1; step <= 40; ++step) {
    run_model(Role::training_pass, 3, 4, step == 25 ? 2 : 0);
    p.scope(Role::backward, "backward", p.now_us, 10, 4);
    p.spend(10, Activity::autograd, 4);
    p.update(5, [] {});
    for (int batch = 0; step % 15 == 0 && batch < 20; ++batch)
      run_model(Role::inference_pass, 9, 1, step == 30 && batch >= 5 && batch < 11 ? 1 : 0);
  }
  p.clock(p.now_us, p.now_us);
  const Report report = analyze(p.trace);
  ASSERT_NEAR(static_cast<double>(report.steps().apart_ns), 125e6, 1e6);
  const nlohmann::json efficiency = json_report(report)["efficiency"];
  EXPECT_NEAR(efficiency["flops_per_step"].get<double>(), 1e9, 2e7);
  EXPECT_NEAR(efficiency["mfu"].get<double>(), 0.8, 0.02);
}

TEST(Efficiency, RanksAddUpToTheSameRates) {
  Report both = report_on_product(3125);
  const nlohmann::json one = json_report(both)["efficiency"];
  merge(both, report_on_product(3125));
  EXPECT_NEAR(json_report(both)["efficiency"]["mfu"].get<double>(), one["mfu"].get<double>(), 1e-9);
}

TEST(Settings, TheLastValueHoldsAndSetsThePeak) {
  ShapedProgram p;
  store_cpu_rates({"CPU", 8, 1e11, false, 1e10, 1e10, 1e10, 2e10, 0.5}, p.trace);
  p.note("setting", 0, R"({"name":"threads","value":"8"})");
  p.note("setting", 2, R"({"name":"threads","value":"2"})");
  const Report report = p.report_on([&] {
    p.product(3, p.array({500, 500}), p.array({500, 500}), 2000);
  });
  ASSERT_EQ(report.settings.size(), 1U);
  EXPECT_EQ(report.settings[0].place.line, 2);
  EXPECT_EQ(report.efficiency.peak.gigaflops_per_s, 200);
}

}  // namespace
}  // namespace gapscope::test
