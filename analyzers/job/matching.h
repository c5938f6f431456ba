// Which of the ranks' collectives are one and the same, and who kept whom waiting in it. They are
// matched by their aligned times, not by counting, so a lost event spoils nothing after it.
//
//   rank 0   |------A--|       |-B-|      |-C-|
//   rank 1        |-A--|       (lost)  |----C-|
//             ^^^^                      ^^^
//             0 waits for 1             1 waits for 0
//
// Rank 1's second collective began after B had ended on rank 0, so it cannot be B.
#pragma once

#include <span>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// A rank stood in a collective that another had not reached.
struct Delay {
  Interval at;
  /// The part that is in the waiting rank's ledger.
  int64_t exposed_ns = 0;
  /// When the waiting rank's previous collective of that group and kind ended.
  int64_t met_before_ns = 0;
  uint32_t late_rank = 0;  // a position among the ranks
  uint32_t group = 0;      // in the waiting rank's log
};

struct RankMatches {
  /// The steady time that its log describes.
  std::vector<Interval> logged;
  /// Of its collectives in that time: how many have a peer, and for how many that is a guess.
  int64_t matched = 0;
  int64_t matched_by_guess = 0;
  std::vector<Delay> delays;  // in order, disjoint, and within that time
};

/// The logs have the job's time; `origins` is what aligning them returned.
std::vector<RankMatches> match_collectives(std::span<const RankSummary> ranks,
                                           std::span<const size_t> origins);

}  // namespace gapscope::analyzers
