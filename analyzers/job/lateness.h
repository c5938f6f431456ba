// Why a rank is late: what it did, in the steps in which it was, beyond what the rank that waited
// longest for it did meanwhile.
#pragma once

#include "analyzers/job/matching.h"

namespace gapscope::analyzers {

/// A line; where there is none, an operator; and where there is neither, a category.
struct Task {
  SourceLocation place;
  std::string outer_operator;
  std::optional<Category> category;

  static Task of(const CodeSite& site);
  bool operator==(const Task&) const = default;
  bool operator<(const Task& other) const {
    return std::tie(place, outer_operator, category) <
           std::tie(other.place, other.outer_operator, other.category);
  }
};

struct Excess {
  Task task;
  Category category{};  // that most of it is
  int64_t ns = 0;
};

struct Lateness {
  /// The rank that waited longest for this one, and how long in its ledger; 0 if none did.
  uint32_t waiter = 0;
  int64_t waited_ns = 0;
  /// The part of that wait which was looked into.
  int64_t examined_ns = 0;
  /// The largest first.
  std::vector<Excess> excesses;
  /// Set if it was late mainly because it had itself waited for that rank.
  std::optional<uint32_t> upstream;
  /// How much later than the waiter it entered the logged time, which nothing there can explain.
  int64_t head_start_ns = 0;

  /// Null unless one task explains most of the wait.
  [[nodiscard]] const Excess* main_cause() const {
    return !excesses.empty() && 2 * excesses.front().ns > examined_ns ? &excesses.front() : nullptr;
  }
};

std::vector<Lateness> explain_lateness(std::span<const RankSummary> ranks,
                                       std::span<const RankMatches> matches);

}  // namespace gapscope::analyzers
