// Timing variants of a command against each other, on a machine whose speed keeps changing.
//
// Two runs of one program differ by the moment at which they ran, and by where each process
// happened to lie in memory. So the variants run in rounds. Each round starts a fresh process of
// every variant, in a new random order, and variants are compared only within a round
// (statistics.h). Its runs come one after the other or, for a far closer pairing, take short turns
// on one CPU (turns.h). Rounds go on until the caller has enough, or the time ends:
//
//   round 1   B A C      B/A 1.12   C/A 0.81
//   round 2   A C B      B/A 1.09   C/A 0.79     is that enough?
//   round 3   C B A      ...
//
// The caller runs each round and so says what a time is: a step that the program printed, or one
// found in its trace (recorded_run.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/vocabulary.h"

namespace gapscope::experiment {

struct Round {
  int number = 0;  // from 1
  /// Every variant's index, in the order in which they are to start.
  std::vector<size_t> order;
};

/// Asks `is_enough` before each round, with the number of those that have run. `run_round` returns
/// false if the time has ended, and then so does this. Exceptions pass through.
bool run_rounds(size_t variants, const std::function<bool(int rounds)>& is_enough,
                const std::function<bool(const Round&)>& run_round);

/// When an estimate is good enough. Only an interval's width counts, and not where it lies, so
/// that looking after every round favours no answer.
struct Goal {
  /// How far each interval may reach to either side: 0.0025 for a quarter of a point.
  double margin = 0;
  double confidence = 0.95;
  /// A few rounds may agree by chance.
  int least_rounds = 10;
  int64_t deadline_ns = INT64_MAX;  // on CLOCK_MONOTONIC
};

GAPSCOPE_VOCABULARY(Ending, narrow_enough, time_limit, interrupted);

struct PairedTimes {
  /// For each variant, a time from every round that was completed.
  std::vector<std::vector<int64_t>> times_ns;
  Ending ending{};
};

/// Gives each variant's time, by its index; or nothing if the deadline cut the round short.
using RoundTimer = std::function<std::optional<std::vector<int64_t>>(const Round&)>;

/// Runs rounds until the `paired_slowdown` of every two variants meets the goal. It begins none
/// that would end after the deadline, to judge by the last. If it is interrupted, it gives what is
/// known, and `process::InterruptWatch::throw_if_any` has the signal.
PairedTimes time_variants(size_t variants, const Goal& goal, const RoundTimer& time_round);

}  // namespace gapscope::experiment
