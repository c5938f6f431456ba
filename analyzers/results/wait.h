// The calls in which the host stood waiting for a device.
#pragma once

#include <string>

#include "analyzers/results/category.h"
#include "analyzers/results/device_use.h"
#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

/// A host call that blocked.
struct Wait {
  std::string name;
  std::string outer_operator;
  SourceLocation place;
  int64_t host_ns = 0;
  int64_t own_ns = 0;  // its own copy, but never more than the call
  int64_t copy_ns = 0;
  int64_t own_bytes = kUnknown;
  CopyDirection direction{};
  bool has_copy = false;
  bool queue_was_full = false;
  /// The rest of the path through the call, and the work that makes up most of it.
  Ledger waited;
  int64_t waited_work = 0;
  std::string longest_work;
  SourceLocation launched_at;
  /// All calls of this name, operator and line; only the longest of them leads the group.
  EventSum group;
  bool leads_group = false;
};

constexpr void describe_fields(FieldsOf<Wait>, const auto& field) {
  field("name", &Wait::name);
  field("place", &Wait::place, kFlattened);
  field("host_ns", &Wait::host_ns);
  field("own_ns", &Wait::own_ns);
  field("outer_operator", &Wait::outer_operator, ReportedAs{"operator"}, kOrNull);
  field("own_bytes", &Wait::own_bytes, kOrNull);
  field("direction", &Wait::direction);
  field("queue_was_full", &Wait::queue_was_full, ReportedAs{"queue_full"});
  field("waited", &Wait::waited);
  field("launched_at", &Wait::launched_at);
  field("group", &Wait::group, ReportedAs{"similar"});
  field("copy_ns", &Wait::copy_ns, kNotReported);
  field("has_copy", &Wait::has_copy, kNotReported);
  field("waited_work", &Wait::waited_work, kNotReported);
  field("longest_work", &Wait::longest_work, kNotReported);
  field("leads_group", &Wait::leads_group, kNotReported);
}

}  // namespace gapscope::analyzers
