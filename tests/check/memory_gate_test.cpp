#include "check/verdict/memory_gate.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "check/measure/baseline.h"
#include "check/measure/memory_peaks.h"
#include "check/report/formats.h"
#include "check/report/layout.h"
#include "tests/support/files.h"
#include "trace/model/left_out.h"

namespace gapscope::test {
namespace {

using namespace check;
using testing::AllOf;
using testing::HasSubstr;

constexpr int64_t kMb = 1'000'000;

/// Line `first` holds 100 MB, and the next all the rest.
Timing run_with_peak(int64_t megabytes, int32_t first = 4, const std::string& device = "cpu") {
  const Peak peak{device,
                  megabytes * kMb,
                  true,
                  {{{"train.py", first, "step", "net = Net()"}, 100 * kMb},
                   {{"train.py", first + 1, "step", "y = net(x) # <&>"},
                    (megabytes - 100) * kMb,
                    MemoryUse::activations}}};
  return {.wall_ns = 1, .memory = MemoryPeaks{{peak}}};
}

Measurements side_with_peaks(const std::vector<int64_t>& megabytes, int32_t first = 4) {
  Measurements side{.counting_run = {run_with_peak(megabytes.front(), first)}};
  for (const int64_t each : megabytes) side.runs.push_back(run_with_peak(each, first));
  return side;
}

MemoryVerdict on_peaks(const std::vector<int64_t>& base, const std::vector<int64_t>& head) {
  return judge_memory(side_with_peaks(base), side_with_peaks(head, 9), 0.05);
}

TEST(MemoryGate, FailsOnlyIfTheHeadsRunsAreAboveTheBasesHighest) {
  EXPECT_EQ(on_peaks({200, 200, 200}, {210, 210, 210}).answer, Answer::no_regression);
  EXPECT_EQ(on_peaks({200, 200, 200}, {211, 211, 211}).answer, Answer::regression);
  EXPECT_EQ(on_peaks({200, 260, 200}, {260, 260, 260}).answer, Answer::no_regression);
  const MemoryVerdict now_and_then = on_peaks({200, 200, 200}, {260, 200, 260});
  EXPECT_EQ(now_and_then.answer, Answer::inconclusive);
  EXPECT_TRUE(now_and_then.wants_more_runs);
  EXPECT_EQ(on_peaks({200, 200, 200}, {260, 200, 260, 260, 260, 260}).answer, Answer::regression);
  EXPECT_FALSE(on_peaks({200, 200, 200}, {260, 260, 260, 260, 260, 200, 200, 200, 200, 200})
                   .wants_more_runs);
}

TEST(MemoryGate, FewRunsDecideOnlyAGrossGrowth) {
  EXPECT_EQ(on_peaks({200}, {260}).answer, Answer::inconclusive);
  EXPECT_EQ(on_peaks({200}, {400}).answer, Answer::regression);
}

TEST(MemoryGate, ASampledPeakTakesMoreRuns) {
  const auto after = [](size_t runs, int64_t megabytes) {
    Measurements head = side_with_peaks(std::vector(runs, megabytes));
    head.runs[0].memory->peaks[0].is_exact = false;
    return judge_memory(side_with_peaks(std::vector<int64_t>(runs, 200)), head, 0.05).answer;
  };
  EXPECT_EQ(after(1, 400), Answer::inconclusive);
  EXPECT_EQ(after(2, 400), Answer::regression);
  EXPECT_EQ(after(4, 260), Answer::inconclusive);
  EXPECT_EQ(after(5, 260), Answer::regression);
}

TEST(MemoryGate, AColdFirstRunExcusesNothing) {
  Measurements base = side_with_peaks({200, 200, 200});
  base.counting_run.timing = run_with_peak(900);
  EXPECT_EQ(judge_memory(base, side_with_peaks({260, 260, 260}), 0.05).answer, Answer::regression);
}

TEST(MemoryGate, LessThanAMegabyteIsNoGrowth) {
  const auto side = [](int64_t bytes) {
    return Measurements{.runs = std::vector(3, Timing{.memory = MemoryPeaks{{{"cpu", bytes}}}})};
  };
  EXPECT_EQ(judge_memory(side(1000), side(900'000), 0.05).answer, Answer::no_regression);
  EXPECT_EQ(judge_memory(side(1000), side(2 * kMb), 0.05).answer, Answer::regression);
}

TEST(MemoryGate, AHeadThatWasNotSeenWholeMayFailButNotPass) {
  const Measurements base = side_with_peaks({200, 200, 200});
  const auto cut_off_at = [&](int64_t megabytes) {
    return judge_memory(base, {}, 0.05, UnfinishedRun{run_with_peak(megabytes)}).answer;
  };
  EXPECT_EQ(cut_off_at(200), Answer::inconclusive);
  EXPECT_EQ(cut_off_at(400), Answer::regression);
  EXPECT_EQ(judge_memory(base, {}, 0.05).answer, Answer::inconclusive);
  for (const auto flag : {&MemoryPeaks::is_partial, &MemoryPeaks::ran_out}) {
    Measurements head = base;
    (*head.runs[1].memory).*flag = true;
    EXPECT_EQ(judge_memory(base, head, 0.05).answer, Answer::inconclusive);
    EXPECT_EQ(judge_memory(head, head, 0.05).answer, Answer::no_regression);
  }
}

TEST(MemoryGate, ABaseThatWasNotSeenWholeFailsNoHead) {
  Measurements base = side_with_peaks({200, 200, 200});
  for (Timing& run : base.runs) run.memory->is_partial = true;
  EXPECT_EQ(judge_memory(base, side_with_peaks({400, 400, 400}), 0.05).answer,
            Answer::inconclusive);
}

TEST(MemoryGate, RefusesWhatItCannotCompare) {
  EXPECT_THROW(require_peaks({}, "base"), InputError);
  EXPECT_THROW(require_peaks({.memory = MemoryPeaks()}, "head"), InputError);
  EXPECT_THROW(require_like_devices(run_with_peak(200, 4, "cuda:0"), run_with_peak(200)),
               InputError);
  require_like_devices(run_with_peak(200, 4, "cuda:0"), run_with_peak(200, 4, "cuda:1"));
}

TEST(MemoryGate, TakesTheFullestGpuAndKnowsOfPauses) {
  Trace trace;
  const analyzers::MemoryReport report{{{.device = "cpu", .peak_bytes = 5},
                                        {.device = "cuda:0", .peak_bytes = 7},
                                        {.device = "cuda:1", .peak_bytes = 9}}};
  const MemoryPeaks memory = memory_peaks_of(trace, report);
  ASSERT_EQ(memory.peaks.size(), 2U);
  EXPECT_EQ(memory.peaks[0].device, "cuda:1");
  EXPECT_EQ(memory.peaks[1].bytes, 5);
  EXPECT_FALSE(memory.is_partial);
  trace.metadata[kPausesUntilKey] = "1";
  EXPECT_TRUE(memory_peaks_of(trace, report).is_partial);
}

TEST(MemoryGate, DecidesTheCheckOnlyOnRequest) {
  const MemoryVerdict unasked = judge_memory(side_with_peaks({200}), side_with_peaks({900}), {});
  EXPECT_EQ(unasked.peaks.at(0).highest_head_bytes(), 900 * kMb);
  EXPECT_FALSE(unasked.wants_more_runs);
  const auto both = [](Answer time, std::optional<Answer> memory, Pairing pairing = {}) {
    return with_memory(time, {memory}, pairing);
  };
  using enum Answer;
  EXPECT_EQ(both(no_regression, unasked.answer), no_regression);
  EXPECT_EQ(both(no_regression, inconclusive), inconclusive);
  EXPECT_EQ(both(inconclusive, regression), regression);
  EXPECT_EQ(both(regression, no_regression), regression);
  EXPECT_EQ(both(inconclusive, no_regression), inconclusive);
  EXPECT_EQ(both(inconclusive, no_regression, Pairing::other_machine), no_regression);
}

TEST(MemoryGate, EveryFormatNamesTheLineThoughItHasMoved) {
  const CheckResult result{.rules = {.memory_threshold = 0.05},
                           .verdict = {Answer::regression, Answer::no_regression},
                           .memory = on_peaks({200, 200, 200}, {260, 260, 260})};
  const std::string blame =
      "the peak of memory on cpu went from 200 MB to 260 MB (+30%), most at train.py:10 (+60.0 MB)";
  EXPECT_EQ(verdict_phrase(result), "Regression in memory: " + blame + ".");
  EXPECT_THAT(check::render(result, CheckFormat::text),
              testing::ContainsRegex("\\+60.0 MB +train.py:10 +100 MB +160 MB +activations"));
  EXPECT_THAT(
      check::render(result, CheckFormat::junit),
      AllOf(HasSubstr("name=\"memory\">\n      <failure message=\"" + blame),
            HasSubstr(R"(failures="1" skipped="0" tests="2")"), HasSubstr("&lt;&amp;&gt;")));
  const auto memory = nlohmann::json::parse(check::render(result, CheckFormat::json))["memory"];
  EXPECT_EQ(memory["verdict"], "regression");
  EXPECT_EQ(memory["peaks"][0]["lines"].size(), 1U);
  EXPECT_EQ(memory["peaks"][0]["lines"][0]["head_bytes"], 160 * kMb);
}

TEST(MemoryGate, SaysWhyItHasNoAnswer) {
  EXPECT_EQ(verdict_phrase({.verdict = {Answer::inconclusive, Answer::no_regression},
                            .memory = on_peaks({200, 200, 200}, {260, 200, 260})}),
            "Inconclusive: the peak of memory on cpu went from 200 MB to 260 MB (+30%), but only "
            "some of the head's runs were beyond the threshold.");
}

TEST(MemoryGate, ABaselineKeepsThePeaksWithTheirLines) {
  const ScratchFolder folder;
  write_baseline({.measurements = side_with_peaks({200, 200, 200})}, folder / "speed.json");
  const MemoryVerdict verdict = judge_memory(read_baseline(folder / "speed.json").measurements,
                                             side_with_peaks({260, 260, 260}, 9), 0.05);
  ASSERT_EQ(verdict.answer, Answer::regression);
  ASSERT_EQ(verdict.deciding()->lines.size(), 1U);
  EXPECT_EQ(verdict.deciding()->lines[0].before_bytes, 100 * kMb);
  EXPECT_EQ(verdict.deciding()->lines[0].place().line, 10);
}

}  // namespace
}  // namespace gapscope::test
