// The events that a search, a category or a finding stands for.
#pragma once

#include "viewer/model/job.h"
#include "viewer/model/marks.h"
#include "viewer/model/task.h"

namespace gapscope::viewer {

struct Query {
  enum class Kind { none, text, name, category, finding };

  Kind kind = Kind::none;
  /// A part of a name or of "file:line", in either case; or else a whole name.
  std::string text;
  analyzers::Category category{};
  FindingCard finding;
  bool operator==(const Query&) const = default;
};

struct EventRef {
  size_t part = 0;
  analyzers::EventIndex event = analyzers::kNoEvent;
  bool operator==(const EventRef&) const = default;
};

struct Highlight {
  /// For each part.
  std::vector<Marks> events;
  /// For each part, by FrameId: the user's lines that match, by which samples are lit too.
  std::vector<std::vector<bool>> frames;
  int64_t count = 0;
};

/// Such a finding stands for those events, and not for all else on their line.
constexpr bool is_about_rare_events(analyzers::FindingKind kind) {
  return kind == analyzers::FindingKind::gc_pauses || kind == analyzers::FindingKind::recompiles;
}

Highlight highlight_of(const Job& job, const Query& query, const Cancelled& cancelled);

/// From the first to the last of the matches that reach into `range`; kNoInterval with none.
Interval extent_of_matches(const Job& job, const Highlight& highlight, Interval range);

/// The match after or before `from`, or with no `from` the nearest one on that side of `time_ns`.
/// Matches are ordered by start, then from the top row down.
std::optional<EventRef> neighbouring_match(const Job& job, const Highlight& highlight,
                                           std::optional<EventRef> from, int64_t time_ns,
                                           bool forwards);

}  // namespace gapscope::viewer
