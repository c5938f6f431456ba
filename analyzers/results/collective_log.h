// What it takes of one rank to compare it with the others. Times are on the rank's own clock.
#pragma once

#include <string>
#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"
#include "base/interval.h"
#include "trace/model/collective_kind.h"

namespace gapscope::analyzers {

struct Collective {
  Interval at;
  /// A position in `CollectiveLog::groups`.
  uint32_t group = 0;
  CollectiveKind kind{};
};

constexpr void describe_fields(FieldsOf<Collective>, const auto& field) {
  field("at", &Collective::at);
  field("group", &Collective::group);
  field("kind", &Collective::kind);
}

/// So much of the critical path was communication, within `at`. A sample is an instant with the
/// weight of the time around it.
struct ExposedTime {
  Interval at;
  int64_t ns = 0;
};

constexpr void describe_fields(FieldsOf<ExposedTime>, const auto& field) {
  field("at", &ExposedTime::at);
  field("ns", &ExposedTime::ns);
}

/// Where a rank spends time, and on what. The operator is kept only where there is no line.
struct CodeSite {
  SourceLocation place;
  std::string outer_operator;
  Category category{};
};

constexpr void describe_fields(FieldsOf<CodeSite>, const auto& field) {
  field("place", &CodeSite::place);
  field("outer_operator", &CodeSite::outer_operator);
  field("category", &CodeSite::category);
}

/// So much of the critical path within `at` went to one of `CollectiveLog::sites`.
struct SiteTime {
  Interval at;
  int64_t ns = 0;
  uint32_t site = 0;
};

constexpr void describe_fields(FieldsOf<SiteTime>, const auto& field) {
  field("at", &SiteTime::at);
  field("ns", &SiteTime::ns);
  field("site", &SiteTime::site);
}

struct CollectiveLog {
  /// Which of the job's files it came from; the ranks of one file share a clock.
  std::vector<int64_t> files;
  /// Keys that are equal on all of a group's members. The empty one stands for any unnamed group.
  std::vector<std::string> groups;
  /// Whether every group of the rank is known to hold the whole job.
  bool has_only_world = false;
  std::vector<Collective> collectives;     // by start, those of the start-up included
  std::vector<ExposedTime> exposed_times;  // by start
  std::vector<CodeSite> sites;
  std::vector<SiteTime> site_times;  // by start; their intervals are equal or disjoint
};

constexpr void describe_fields(FieldsOf<CollectiveLog>, const auto& field) {
  field("files", &CollectiveLog::files);
  field("groups", &CollectiveLog::groups);
  field("has_only_world", &CollectiveLog::has_only_world);
  field("collectives", &CollectiveLog::collectives);
  field("exposed_times", &CollectiveLog::exposed_times);
  field("sites", &CollectiveLog::sites);
  field("site_times", &CollectiveLog::site_times);
}

}  // namespace gapscope::analyzers
