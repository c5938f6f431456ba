// All that the viewer shows before it has any event: the report's answer in the report's words, and
// a ledger for each step. To compute them takes the whole trace, so a large trace stores them
// (stored_overview.h), and they are on the screen while its events still load.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/ledger/ledger_lane.h"
#include "analyzers/results/report.h"

namespace gapscope::viewer {

struct StepSummary {
  /// Until the device has done the step's work, from when it had done that of the step before.
  Interval at;
  int64_t host_start_ns = 0;
  /// Whether every operator of it was recorded.
  bool is_detailed = false;
  analyzers::Ledger ledger;
  bool operator==(const StepSummary&) const = default;
};

struct RankSteps {
  int64_t rank = kUnknown;
  int64_t pid = 0;
  /// Those whose bounds are known, in order.
  std::vector<StepSummary> steps;
  bool operator==(const RankSteps&) const = default;
};

/// A finding in the report's words.
struct FindingCard {
  analyzers::FindingKind kind{};
  analyzers::Category category{};
  std::vector<analyzers::SourceLocation> places;
  std::string place_name;
  std::string source;
  std::string saving;
  std::vector<std::string> paragraphs;
  bool operator==(const FindingCard&) const = default;
};

struct Overview {
  std::string steps_phrase;
  std::string verdict;
  analyzers::Ledger ledger;
  int64_t step_count = 0;  // over all ranks
  std::vector<FindingCard> findings;
  /// What is no problem, or why there is no finding.
  std::vector<std::string> remarks;
  std::vector<std::string> warnings;
  std::vector<RankSteps> ranks;
  bool operator==(const Overview&) const = default;
};

RankSteps steps_of(const analyzers::Rank& rank, const analyzers::LedgerLane& lane);

Overview overview_of(const analyzers::Report& report, std::vector<RankSteps> ranks);

/// The step nearest the median length, among the detailed ones if any are. `steps` is not empty.
size_t typical_step(std::span<const StepSummary> steps);

}  // namespace gapscope::viewer
