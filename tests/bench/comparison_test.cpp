#include <gmock/gmock.h>

#include "workloads/harness/phrases.h"
#include "workloads/harness/series_sections.h"

namespace gapscope::workloads {
namespace {

using namespace analyzers;

using enum Category;
using testing::ElementsAre;
using testing::EndsWith;

Entry measured(Variant variant, double step_ns, const std::map<Category, int64_t>& profiled_ns) {
  Entry entry{.variant = std::move(variant), .timings = {{step_ns}, {step_ns}}};
  Report& profile = entry.profile.emplace();
  for (const auto& [category, ns] : profiled_ns) profile.steady.ledger[category] = ns;
  profile.steady_ns = profile.steady.ledger.total_ns();
  profile.findings.saw_operators = !entry.variant.is_floor;
  return entry;
}

Case eager_and(const Entry& other) {
  // Its profile has other totals than its timing, and a cost of its own.
  return {.entries = {measured({"eager"}, 1200,
                               {{framework_overhead, 8200},
                                {fusion_gap, 2100},
                                {transfer, 700},
                                {compute, 1000},
                                {profiler, 3000}}),
                      other}};
}

TEST(BenchComparison, DividesTheTimedGainAsTheProfilesDo) {
  const Case of = eager_and(
      measured({.name = "jit", .improves = "eager"}, 200, {{framework_overhead, 5}, {compute, 5}}));
  EXPECT_EQ(comparison_phrase(improvement_by(of, of.entries[1]).value()),
            "jit is 6.0x faster than eager (6.0 to 6.0x): 72% of the gain is overhead, 21% fusion, "
            "7% transfers.");
}

TEST(BenchComparison, ExplainsALossAndWhatWorksAgainstIt) {
  const Case of = eager_and(measured({.name = "jit", .improves = "eager"}, 2400,
                                     {{framework_overhead, 300}, {compute, 2100}}));
  EXPECT_THAT(comparison_phrase(improvement_by(of, of.entries[1]).value()),
              EndsWith("2.0x slower than eager (2.0 to 2.0x): 100% of the loss is compute; 40% of "
                       "that is offset, most of all by overhead."));
}

TEST(BenchComparison, ASmallGainDoesNotReadAsNone) {
  const Case of = eager_and(measured({.name = "jit", .improves = "eager"}, 1197, {}));
  EXPECT_THAT(comparison_phrase(improvement_by(of, of.entries[1]).value()),
              testing::StartsWith("jit is 1.003x faster"));
}

TEST(BenchComparison, AnErrorIsTheDifferenceOfThePrintedSavings) {
  EXPECT_EQ(saving_error(Estimate::exactly(0.056), Estimate::exactly(0.164)), "-10");
  EXPECT_EQ(saving_error(Estimate::exactly(0.98), Estimate::exactly(0.994)), "-1.4");
}

TEST(BenchComparison, AFloorWithoutOperatorsIsAllCompute) {
  const Case of = eager_and(measured({.name = "cpp", .is_floor = true}, 100, {{user_code, 9}}));
  EXPECT_THAT(comparison_phrase(against_reference(of, of.entries[0]).value()),
              EndsWith("75% of the gain is overhead, 19% fusion, 6% transfers."));
}

TEST(BenchComparison, PredictsTheFixThatTheVariantMakes) {
  Case of = eager_and(measured({.name = "tuned", .improves = "eager"}, 600, {{compute, 1}}));
  Findings& findings = of.entries[0].profile.value().findings;
  findings.fully_compiled_ns = Estimate::exactly(9000);
  findings.ranked = {{.kind = FindingKind::operator_loop, .saved_ns = Estimate::exactly(6000)},
                     {.kind = FindingKind::float64, .saved_ns = Estimate::exactly(1200)}};
  const auto predicted = [&] { return improvement_by(of, of.entries[1]).value().predicted_saving; };
  EXPECT_DOUBLE_EQ(predicted().value().expected, 0.75);
  of.entries[1].variant.fixes = {FindingKind::operator_loop};
  EXPECT_DOUBLE_EQ(predicted().value().expected, 0.5);
  of.entries[1].variant.fixes.emplace();
  EXPECT_FALSE(predicted());
}

TEST(BenchSweep, SaysWhereOverheadGivesWayToCompute) {
  std::vector<Case> cases;
  for (const int64_t batch : {16, 128, 1024}) {
    cases.push_back(
        {.arguments = {"--batch", std::to_string(batch)},
         .entries = {measured({"eager"}, 1000, {{framework_overhead, 500}, {compute, batch}})}});
  }
  EXPECT_THAT(sweep_section(cases).paragraphs,
              ElementsAre("eager: overhead gives way to compute between 128 and 1024."));
}

}  // namespace
}  // namespace gapscope::workloads
