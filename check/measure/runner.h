// Runs the commands of a check, and keeps what each run measured.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "check/measure/measurements.h"
#include "experiment/experiment.h"
#include "experiment/recorded_run.h"

namespace gapscope::check {

enum Side : uint8_t { kBase, kHead };
constexpr size_t kSides = 2;

struct RunSettings {
  std::filesystem::path collector;
  std::filesystem::path scratch_folder;
  int64_t deadline_ns = INT64_MAX;  // on CLOCK_MONOTONIC
};

class CommandFailed : public InputError {
 public:
  CommandFailed(const std::string& message, std::vector<std::string> stderr_lines)
      : InputError(message), stderr_lines_(std::move(stderr_lines)) {}
  [[nodiscard]] const std::vector<std::string>& stderr_lines() const { return stderr_lines_; }

 private:
  std::vector<std::string> stderr_lines_;
};

/// Each call that runs something returns false if the deadline cut it short, and throws
/// InputError if a command fails or no longer makes its steps.
class Runner {
 public:
  Runner(RunSettings settings, Measurements base, Measurements head, bool may_take_turns);

  /// Comes before a side's timed runs, and also warms its caches.
  bool add_counting_run(Side side);

  /// Steps are then not needed.
  void compare_wall_times() { compares_wall_times_ = true; }

  /// Times one side alone.
  bool add_run(Side side);
  /// Times both, in the round's order.
  bool add_round(const experiment::Round& round);

  [[nodiscard]] const Measurements& operator[](Side side) const { return sides_[side]; }
  [[nodiscard]] bool takes_turns() const;
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  /// The head's run that the deadline cut off, unless the base may have held it up.
  [[nodiscard]] const std::optional<UnfinishedRun>& unfinished_head() const {
    return unfinished_head_;
  }

 private:
  using RecordedRun = experiment::RecordedRun;
  using FinishedRun = experiment::FinishedRun;
  using BothRuns = std::array<std::unique_ptr<RecordedRun>, 2>;

  [[nodiscard]] bool has_steps(Side side) const {
    return sides_[side].counting_run.timing.steps > 0;
  }
  [[nodiscard]] std::unique_ptr<RecordedRun> start(Side side, bool full) const;
  void check_success(Side side, RecordedRun& run, std::string_view advice) const;
  bool run_to_end(Side side, RecordedRun& run, bool watches_progress) const;
  [[nodiscard]] bool take_turns(const BothRuns& runs) const;
  std::optional<FinishedRun> run_alone(Side side, bool full);
  /// Empty if the deadline came, or the round is of no use.
  std::vector<FinishedRun> run_both(Side first);
  void end_without_turns(RecordedRun& base, RecordedRun& head);
  void note_unfinished_head(RecordedRun& run);
  bool has_lost_its_steps(Side side, const Timing& timing);
  void start_over(std::string reason);

  RunSettings settings_;
  std::array<Measurements, 2> sides_;
  /// Whose runs were made here, and not read from a baseline.
  std::array<bool, 2> runs_here_{};
  std::array<int64_t, 2> startup_progress_{};
  bool may_take_turns_;
  bool compares_wall_times_ = false;
  int rounds_given_up_ = 0;  // in a row
  std::optional<UnfinishedRun> unfinished_head_;
  std::vector<std::string> notes_;
};

}  // namespace gapscope::check
