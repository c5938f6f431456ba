// Tells memory that is never freed from memory that comes and goes.
//
// What a line has at its lowest from some moment on, it never frees. That envelope is flat for a
// sawtooth, and levels off for a cache. Only a leak keeps it rising to the last steps.
//
//   a leak   ./'    a cache   .-----    batches  /|/|/|/|
//          ./'               /                   --------
#pragma once

#include <functional>
#include <optional>

#include "analyzers/results/memory.h"
#include "analyzers/results/rank_summary.h"

namespace gapscope::analyzers {

/// The readings of one log that lie in a rank's steady state.
class SteadyReadings {
 public:
  using Floor = std::function<int64_t(const MemoryReading&)>;

  /// In a run with pauses, the steps that were counted are not all.
  SteadyReadings(const MemoryLog& log, const RankSummary& rank, bool has_pauses);

  [[nodiscard]] bool are_enough() const { return last_ > 0; }

  /// How far the envelope rises, in whatever way.
  [[nodiscard]] int64_t rise_of(const Floor& floor) const;
  /// Whether it does so throughout.
  [[nodiscard]] bool keeps_rising(const Floor& floor) const;
  [[nodiscard]] MemoryGrowth growth_by(int64_t bytes) const;

 private:
  [[nodiscard]] std::vector<int64_t> envelope_of(const Floor& floor) const;

  std::span<const MemoryReading> readings_;
  /// Those after it only show what was freed again.
  size_t last_ = 0;
  double steps_ = 1;
  int64_t steady_end_ns_;
};

/// By line, fastest first.
std::vector<MemoryGrowth> growth_of_tensors(const MemoryLog& log, const SteadyReadings& steady);

/// `tensor_bytes` is what the process's tensors have risen by. Nothing if it is below
/// `least_bytes`.
std::optional<MemoryGrowth> growth_outside_tensors(const SteadyReadings& steady,
                                                   int64_t tensor_bytes, int64_t least_bytes);

SourceLocation location_of(const MemoryLine& line);

}  // namespace gapscope::analyzers
