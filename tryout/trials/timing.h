// Times variants of the program against its first, in paired rounds.
#pragma once

#include "base/estimate.h"
#include "tryout/trials/trial_run.h"

namespace gapscope::tryout {

/// Of the step. No edit is worth less.
constexpr double kLeastGain = 0.03;

struct TimedVariant {
  Order order;
  /// By round. A variant leaves the rounds once enough is known of it.
  std::vector<int64_t> times_ns;
  std::string failure;
  /// For dealing turns, until it has been timed.
  int64_t expected_ns = 1;
  /// The peaks of memory, by round.
  std::vector<int64_t> ram_bytes;
  std::vector<int64_t> gpu_bytes;
  /// Another variant that this one must beat. It stays in the rounds for as long as this one does.
  std::optional<size_t> rival;
};

/// The share of `base`'s time that `head` removes, with its 95% interval.
Estimate saving_between(const TimedVariant& base, const TimedVariant& head);

/// Whether `head` gains on `rival` beyond doubt, in the rounds that both ran in. Several remedies
/// are tried on top of the best, so an interval that merely excludes zero is too often luck.
[[nodiscard]] bool clearly_beats(const TimedVariant& head, const TimedVariant& rival);

class Timer {
 public:
  /// So many copies of the program fit the machine at a time.
  Timer(const Workplace& place, size_t most_at_a_time, bool may_take_turns);

  /// Adds rounds until each variant's saving is known well, or the deadline comes. What is known
  /// stays in `variants` if it is interrupted. Throws InputError if the first one fails.
  void time(std::span<TimedVariant> variants, int64_t deadline_ns, const std::string& task);

 private:
  using Runs = std::vector<TimedVariant*>;
  /// Nothing if the runs disturb each other.
  [[nodiscard]] std::optional<std::vector<RunResult>> run_in_turns(const Runs& runs) const;
  [[nodiscard]] std::vector<RunResult> run_round(const Runs& runs);

  const Workplace& place_;
  size_t most_at_a_time_;
  bool may_take_turns_;
};

}  // namespace gapscope::tryout
