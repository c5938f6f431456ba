// What stands for the part of a run that came after its trace was full. The recorder analyses that
// part a few seconds at a time, while it still has every event, and keeps only the sum.
#pragma once

#include <set>

#include "analyzers/results/fields.h"
#include "analyzers/segments/report_sum.h"
#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

struct ThinnedSummary {
  int64_t until_ns = 0;
  SumsByStepSource segments;
  /// Part of a very long step if one ends later, and otherwise of none.
  ReportSum since_last_step;
  Totals totals;
  int64_t paused_ns = 0;
};

constexpr void describe_fields(FieldsOf<ThinnedSummary>, const auto& field) {
  field("until_ns", &ThinnedSummary::until_ns);
  field("stretches", &ThinnedSummary::segments);
  field("since_last_step", &ThinnedSummary::since_last_step);
  field("totals", &ThinnedSummary::totals);
  field("paused_ns", &ThinnedSummary::paused_ns);
}

std::string stored_form(const ThinnedSummary& summary);

/// Nothing if it is damaged.
std::optional<ThinnedSummary> stored_summary_of(const Trace& trace);

/// Of the device work in `trace` that ends in `range`. `scratch` is an empty copy of the trace.
Totals totals_ending_in(const Trace& trace, Interval range, Trace& scratch);

class Summarizer {
 public:
  /// How far to go where no step ends: not on, on, or to the very end of the run.
  enum class Urgency : uint8_t { can_wait, cannot_wait, last_call };

  explicit Summarizer(ThinnedSummary earlier) : summary_(std::move(earlier)) {}

  /// Goes on up to the last step that ends by `known_until_ns`. So that no step is lost at a
  /// seam, `recent` also holds what came just before the summary's end, and the last few bounds of
  /// steps however old they are.
  void advance(const Trace& recent, std::span<const Interval> pauses, int64_t known_until_ns,
               Urgency urgency);

  [[nodiscard]] const ThinnedSummary& summary() const { return summary_; }

 private:
  struct Segment;

  /// Each returns how far it got.
  int64_t add(const Segment& segment, Urgency urgency);
  int64_t add_steps(const Segment& segment, std::vector<Steps> ranks);
  int64_t add_time_without_steps(const Segment& segment, std::vector<Steps> ranks);
  void end_segment();

  ThinnedSummary summary_;
  /// Those whose steps have gone on, with no pause, up to the summary's end.
  std::set<ProcessId> stepping_;
};

}  // namespace gapscope::analyzers
