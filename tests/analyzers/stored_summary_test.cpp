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

}  // namespace
}  // namespace gapscope::test
