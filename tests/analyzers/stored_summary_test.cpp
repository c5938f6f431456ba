#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "analyzers/segments/thinned_summary.h"
#include "trace/model/left_out.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using nlohmann::json;

/// As trace format 2 stores it, with every key, and no value that is its field's default.
json released_summary() { return json::parse(std::ifstream(STORED_SUMMARY)); }

std::optional<ThinnedSummary> read(const json& stored) {
  Trace trace;
  trace.metadata[kThinnedSummaryKey] = stored.dump();
  return stored_summary_of(trace);
}

TEST(StoredSummary, EveryReleasedKeyIsReadAndWrittenUnderItsName) {
  const json released = released_summary();
  const std::optional<ThinnedSummary> summary = read(released);
  ASSERT_TRUE(summary);
  // Later releases may add keys.
  const json written = json::parse(stored_form(*summary)).flatten();
  const json expected = released.flatten();
  for (const auto& [path, value] : expected.items())
    EXPECT_EQ(written.value(path, json()), value) << path;
}

TEST(StoredSummary, AKeyOfALaterReleaseIsIgnoredAndAMissingOneHasItsDefault) {
  json stored = released_summary();
  stored["since_last_step"]["report"]["of_a_later_release"] = {1, 2};
  stored["since_last_step"]["report"]["ranks"][0].erase("rank");
  const std::optional<ThinnedSummary> summary = read(stored);
  ASSERT_TRUE(summary);
  EXPECT_EQ(summary->since_last_step.report.ranks.at(0).rank, kUnknown);
  EXPECT_EQ(summary->since_last_step.report.ranks.at(0).host, "node");
}

TEST(StoredSummary, WhatGrowsWithTheRunIsLeftOut) {
  ThinnedSummary summary = read(released_summary()).value();
  const std::string before = stored_form(summary);
  RankSummary& rank = summary.since_last_step.report.ranks.at(0);
  rank.log.collectives.resize(100);
  rank.steps.trend_ns.resize(100);
  EXPECT_EQ(stored_form(summary), before);
}

TEST(StoredSummary, AValueOfAnotherShapeOrOutOfRangeIsDamage) {
  json deep = 1;
  for (int depth = 0; depth < 40; ++depth) deep = json::array({deep});
  for (const auto& [path, value] :
       std::vector<std::pair<std::string, json>>{{"/totals", 1},
                                                 {"/totals/copies", json::object()},
                                                 {"/totals/copies/0", json::array()},
                                                 {"/until_ns", "soon"},
                                                 {"/until_ns", -2},
                                                 {"/until_ns", 1e18},
                                                 {"/unknown", deep}}) {
    json stored = released_summary();
    stored[json::json_pointer(path)] = value;
    EXPECT_FALSE(read(stored)) << path << " " << value;
  }
}

}  // namespace
}  // namespace gapscope::test
