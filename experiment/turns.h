// Lets runs take short turns on one CPU, so that the machine's changing speed meets all alike.
//
// They start up freely, and each is stopped as it reaches its steady state. Then one runs at a
// time, and the others stand stopped. A run keeps the CPU for as long as it has done the least of
// its expected time, so that all end together. Here B is expected to take twice as long as A:
//
//   A   start-up.....         ###      ###      ###
//   B   start-up.............    ######   ######   ######
//   the machine               fast     slow     fast
//
// Each spends a third of its time on the slow machine. A run's time leaves its stops out.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "process/process.h"

namespace gapscope::experiment {

struct TurnTaker {
  process::Child* child = nullptr;
  /// Is asked every few milliseconds, until the run has been stopped for the first time.
  std::function<bool()> has_started_up;
  /// Is called once, as soon as the run has ended. It throws if that has failed.
  std::function<void()> check_success;
  /// How long it is expected to run after its start-up.
  int64_t steady_ns = 1;
  /// A run that takes longer in all may be waiting for something that a stopped one holds.
  int64_t most_ns = INT64_MAX;
};

struct TurnPlan {
  /// The mean length.
  int64_t turn_ns = 0;
  int64_t deadline_ns = INT64_MAX;  // on CLOCK_MONOTONIC
  /// By default a random one of ours.
  std::optional<int> cpu;
};

/// Whether this kernel lets all of a run be found and stopped.
bool can_take_turns();

/// Returns true once all have ended. Returns false if the deadline came before that or one took too
/// long, and then stops none any more.
bool take_turns(std::span<const TurnTaker> runs, const TurnPlan& plan);

}  // namespace gapscope::experiment
