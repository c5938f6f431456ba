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
  /// Of `at`, without what lies apart.
  analyzers::Ledger ledger;
  /// How long it took, as the report counts it. A request's is its latency.
  int64_t own_ns = 0;
  /// How much of `at` belongs to no step, as an evaluation does.
  int64_t apart_ns = 0;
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

/// A row of the report's table of phases.
struct PhaseShare {
  std::string name;
  /// "4 x 1.20 s"; empty where the report does not count them.
  std::string repeats;
  analyzers::Ledger ledger;  // over all ranks
  bool operator==(const PhaseShare&) const = default;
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
  /// The longest first; none if the report shows none.
  std::vector<PhaseShare> phases;
  int64_t run_ns = 0;  // over all ranks
  int64_t rank_count = 1;
  /// Set where the ledger is given in all, since a step's mean would contradict the headline.
  std::string totals_heading;
  std::string step_unit;

  [[nodiscard]] bool gives_totals() const { return !totals_heading.empty(); }
  /// What the times of the steady state are divided by before they are shown.
  [[nodiscard]] int64_t ledger_divisor() const { return gives_totals() ? rank_count : step_count; }
  bool operator==(const Overview&) const = default;
};

RankSteps steps_of(const analyzers::Rank& rank, const analyzers::LedgerLane& lane);

Overview overview_of(const analyzers::Report& report, std::vector<RankSteps> ranks);

/// The step nearest the median length, among the detailed ones if any are. `steps` is not empty.
size_t typical_step(std::span<const StepSummary> steps);

}  // namespace gapscope::viewer
