#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "analyzers/analyze.h"
#include "render/render.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using analyzers::DeviceMemory;
using analyzers::MemoryShare;
using analyzers::Report;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kMegabyte = 1'000'000;

MemoryShare holder(int32_t line, std::string source, int64_t megabytes) {
  return {{"/work/model.py", line, "forward", std::move(source)},
          megabytes * kMegabyte,
          MemoryUse::activations};
}

DeviceMemory filled(std::string device, int64_t megabytes, std::vector<MemoryShare> at_peak = {}) {
  return {.device = std::move(device),
          .peak_bytes = megabytes * kMegabyte,
          .at_peak = std::move(at_peak)};
}

Report run_that_filled(std::vector<DeviceMemory> devices) {
  Scene scene;
  for (int64_t step = 0; step < 10; ++step) {
    scene.one_step(1000 * step, 1000);
    scene.op("aten::mm", 1000 * step, 1000, 3);
  }
  Report report = analyzers::analyze(scene.trace);
  report.memory.devices = std::move(devices);
  return report;
}

std::string peaks_compared(std::vector<DeviceMemory> before, std::vector<DeviceMemory> after,
                           render::Format format = render::Format::text) {
  return render::render(
      analyzers::compare(run_that_filled(std::move(before)), run_that_filled(std::move(after))),
      format, "a", "b");
}

nlohmann::json peaks_json(std::vector<DeviceMemory> before, std::vector<DeviceMemory> after) {
  return nlohmann::json::parse(
      peaks_compared(std::move(before), std::move(after), render::Format::json))["memory"];
}

DeviceMemory lean_model() {
  return filled("cuda:0", 400, {holder(10, "h = embed(x)", 300), holder(11, "y = head(h)", 90)});
}
DeviceMemory fat_model() {
  return filled("cuda:0", 1200,
                {holder(14, "<b>scores = h @ h.T", 850), holder(13, "h = embed(x)", 300),
                 holder(15, "y = head(h)", 40)});
}

TEST(DiffOfPeaks, NamesTheLinesThatHoldTheDifferenceThoughOthersMoved) {
  EXPECT_THAT(
      peaks_compared({lean_model()}, {fat_model()}),
      AllOf(ContainsRegex("on cuda:0 went from\\s400\\sMB\\sto\\s1.20\\sGB"),
            ContainsRegex("\\+850 MB +model.py:14 +- +850 MB +activations"),
            ContainsRegex("-50.0 MB +model.py:15 +90.0 MB +40.0 MB"), HasSubstr("Was line 11."),
            Not(HasSubstr("model.py:13")), ContainsRegex("0 +\\(the rest\\) +310 MB +310 MB")));
  EXPECT_THAT(peaks_compared({lean_model()}, {fat_model()}, render::Format::html),
              HasSubstr("&#60;b&#62;scores"));
}

TEST(DiffOfPeaks, LinesAddUpAndAGainLeadsWithWhatShrank) {
  const nlohmann::json peak = peaks_json({fat_model()}, {lean_model()}).at(0);
  EXPECT_EQ(peak["delta_bytes"], -800 * kMegabyte);
  EXPECT_EQ(peak["lines"][0]["line"], 14);
  EXPECT_TRUE(peak["lines"][0]["after"].is_null());
  int64_t after_bytes = 0;
  for (const nlohmann::json& line : peak["lines"])
    after_bytes += line["after_bytes"].get<int64_t>();
  EXPECT_EQ(after_bytes, 400 * kMegabyte);
}

TEST(DiffOfPeaks, TheFullestRankCountsAndGpusComeFirst) {
  const nlohmann::json peaks = peaks_json({filled("cpu", 7), filled("cpu", 9), lean_model()},
                                          {filled("cpu", 30), filled("cpu", 8), lean_model()});
  ASSERT_EQ(peaks.size(), 2U);
  EXPECT_EQ(peaks[0]["device"], "cuda:0");
  EXPECT_EQ(peaks[1]["delta_bytes"], 21 * kMegabyte);
}

TEST(DiffOfPeaks, ANegligibleChangeIsOnlyInTheJson) {
  EXPECT_EQ(peaks_compared({filled("cpu", 400)}, {filled("cpu", 403)}), peaks_compared({}, {}));
  EXPECT_EQ(peaks_json({filled("cpu", 400)}, {filled("cpu", 403)})[0]["delta_bytes"],
            3 * kMegabyte);
  DeviceMemory sampled = filled("cpu", 412);
  sampled.peak_is_exact = false;
  EXPECT_EQ(peaks_compared({filled("cpu", 400)}, {sampled}), peaks_compared({}, {}));
  EXPECT_THAT(peaks_compared({filled("cpu", 200)}, {sampled}), HasSubstr("only now and then"));
}

TEST(DiffOfPeaks, WhatWasNotRecordedIsNoChange) {
  EXPECT_THAT(peaks_compared({}, {fat_model()}),
              AllOf(HasSubstr("the trace before has no record of its tensors' memory"),
                    Not(HasSubstr("GB"))));
  EXPECT_TRUE(peaks_json({}, {fat_model()})[0]["delta_bytes"].is_null());
  EXPECT_THAT(peaks_compared({lean_model(), filled("cpu", 9)}, {lean_model()}),
              AllOf(HasSubstr("The trace after has no record of this device."),
                    Not(HasSubstr("-9.00 MB"))));
  EXPECT_THAT(peaks_compared({filled("cuda:0", 400)}, {fat_model()}),
              AllOf(HasSubstr("+800 MB"), Not(HasSubstr("model.py"))));
}

}  // namespace
}  // namespace gapscope::test
