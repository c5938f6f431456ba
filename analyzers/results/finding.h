// What a report advises, free of the trace that it came from.
#pragma once

#include <optional>
#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"
#include "base/estimate.h"
#include "frameworks/interface/finding_kind.h"

namespace gapscope::analyzers {

using frameworks::FindingKind;

/// The share of the steady state below which a fix is not worth advising.
constexpr double kLeastSaving = 0.03;

struct Finding {
  FindingKind kind{};
  Category category{};
  /// The line with most to gain, and the others with the same cause.
  SourceLocation place;
  std::vector<SourceLocation> other_places;
  std::string summary;
  std::vector<std::string> evidence;
  std::string advice;
  /// Of the steady state without the profiler, by this fix alone.
  Estimate saved_ns;
  /// Those that are late, for `late_rank`.
  std::vector<int64_t> ranks;
  /// The line to edit, where that is not `place`: where the loader or the optimizer was made.
  std::optional<SourceLocation> fix_at;
  /// What it is expected to save before and after the steady state.
  double outside_ns = 0;
  /// The change that `gapscope try` would make; empty if only a person can make it.
  std::string remedy;
};

constexpr void describe_fields(FieldsOf<Finding>, const auto& field) {
  field("kind", &Finding::kind);
  field("category", &Finding::category);
  field("place", &Finding::place, kFlattened);
  field("summary", &Finding::summary);
  field("advice", &Finding::advice);
  field("remedy", &Finding::remedy, kOrNull);
  field("evidence", &Finding::evidence);
  field("saved_ns", &Finding::saved_ns, kNotReported);
  field("other_places", &Finding::other_places, ReportedAs{"other_lines"});
  field("ranks", &Finding::ranks, kNotStored);
  field("fix_at", &Finding::fix_at);
  field("outside_ns", &Finding::outside_ns, kNotReported);
}

/// What looks costly, and is not.
struct ClearedSuspect {
  SourceLocation place;
  std::string summary;
  /// Where its time is counted instead.
  SourceLocation counted_at;
};

constexpr void describe_fields(FieldsOf<ClearedSuspect>, const auto& field) {
  field("place", &ClearedSuspect::place, kFlattened);
  field("summary", &ClearedSuspect::summary);
  field("counted_at", &ClearedSuspect::counted_at);
}

struct Findings {
  std::vector<Finding> ranked;
  std::vector<ClearedSuspect> cleared;
  /// Each is missing where the trace gives no ground for it.
  std::optional<Estimate> all_fixes_ns;
  std::optional<Estimate> fully_compiled_ns;
  std::optional<Estimate> cuda_graph_ns;
  bool saw_operators = false;

  void rank_by_saving();
  /// Adds another rank's. One cause at one line is one finding.
  Findings& operator+=(const Findings& other);
};

constexpr void describe_fields(FieldsOf<Findings>, const auto& field) {
  field("ranked", &Findings::ranked);
  field("cleared", &Findings::cleared);
  field("all_fixes_ns", &Findings::all_fixes_ns);
  field("fully_compiled_ns", &Findings::fully_compiled_ns);
  field("cuda_graph_ns", &Findings::cuda_graph_ns);
  field("saw_operators", &Findings::saw_operators);
}

}  // namespace gapscope::analyzers
