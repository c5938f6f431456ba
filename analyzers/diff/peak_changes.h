// How the peak of memory changed on each device, and which lines hold the difference. Each side's
// lines are those alive at its own peak, which may lie at another point of the step.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// A smaller change in a peak is no news, whatever its share.
constexpr int64_t kLeastPeakChangeBytes = 1'000'000;

/// What is alive at a peak.
struct PeakHolders {
  int64_t bytes = 0;
  std::vector<MemoryShare> shares;
  /// Other lines of the same run, which help to tell how far these have moved.
  std::set<SourceLocation> landmarks;
};

/// A line that the other side is not known to have has no place there.
struct HolderChange {
  SourceLocation place_before;
  SourceLocation place_after;
  int64_t before_bytes = 0;
  int64_t after_bytes = 0;
  /// On the side where it holds more.
  MemoryUse use{};

  [[nodiscard]] int64_t delta_bytes() const { return after_bytes - before_bytes; }
  [[nodiscard]] const SourceLocation& place() const {
    return place_after.known() ? place_after : place_before;
  }
};

/// They add up to both peaks, since one with no place has the rest. What does most to explain the
/// difference comes first.
std::vector<HolderChange> holder_changes(const PeakHolders& before, const PeakHolders& after);

struct PeakChange {
  std::string device;
  /// None on a side that has no record of this device.
  std::optional<int64_t> before_bytes;
  std::optional<int64_t> after_bytes;
  bool is_exact = true;
  /// Empty unless both sides have a record.
  std::vector<HolderChange> lines;

  [[nodiscard]] bool has_both_sides() const { return before_bytes && after_bytes; }
  [[nodiscard]] int64_t delta_bytes() const {
    return after_bytes.value_or(0) - before_bytes.value_or(0);
  }
  [[nodiscard]] bool is_negligible() const;
};

/// For each device that either side has a record of, by its fullest rank. GPUs come first.
std::vector<PeakChange> peak_changes(const Report& before, const Report& after);

}  // namespace gapscope::analyzers
