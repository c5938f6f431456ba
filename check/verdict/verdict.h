// Whether one command's steps are slower than another's, and why.
//
// A metric (metric.h) makes one time of each run, usually that of its mean step. The interval of
// the head's slowdown is then set against the threshold. With a threshold of 5%:
//
//   +1% (-2% to +4%)    no regression: the whole interval lies below the threshold
//   +7% (+3% to +11%)   regression: the estimate is above it, and the interval above half of it
//   +4% (+1% to +7%)    inconclusive, so more runs are wanted
//
// blame.h finds the lines of a regression, and out_of_time.h decides what it can from too few runs.
// memory_gate.h judges the peak of memory.
#pragma once

#include <algorithm>
#include <optional>

#include "check/measure/measurements.h"
#include "experiment/statistics.h"

namespace gapscope::check {

/// The names of these are public.
GAPSCOPE_VOCABULARY(Answer, inconclusive, no_regression, regression);
/// What is timed: the mean step, all steps together, or the process from start to end.
GAPSCOPE_VOCABULARY(Measure, step, run, wall);
/// Which part of a run that has steps is timed: its main loop, or its `OutsideMainLoop` too.
GAPSCOPE_VOCABULARY(Scope, main_loop, after_start_up);

/// How the runs of the two sides belong together.
enum class Pairing : uint8_t {
  rounds,         // run i of each side was made in the same round
  stored,         // the base's were stored earlier
  other_machine,  // and elsewhere, so its times mean nothing here
};

struct CheckRules {
  double threshold = 0.05;
  bool fail_on_counts = false;
  /// Settles what to compare if the sides' steps are not alike.
  std::optional<Measure> measure;
  /// The growth in the peak of memory that is a regression; with none, no growth is.
  std::optional<double> memory_threshold;
};

/// Each look at the runs so far uses an interval of this confidence, since there are many looks.
constexpr double kCheckConfidence = 0.99;
constexpr size_t kLeastRounds = 3;

struct LineGrowth {
  analyzers::SourceLocation place;  // in the head; unknown for time outside the user's lines
  analyzers::Category category{};
  int64_t base_ns = 0;
  int64_t head_ns = 0;
  bool is_certain = false;  // beyond the scatter of the rounds
};

/// Over a whole run.
struct PhaseGrowth {
  std::string name;
  int64_t base_ns = 0;
  int64_t head_ns = 0;
};

struct CountChange {
  Counter counter{};
  double base = 0;
  double head = 0;
  bool is_beyond_margin = false;
  analyzers::SourceLocation place;  // that changed most
  bool is_of_other_loops = false;

  [[nodiscard]] bool has_grown() const { return is_beyond_margin && head > base; }
};

/// How far a head had come when the time limit cut it off.
struct UnfinishedHead {
  double steps = 0;
  double base_steps = 0;
  bool keeps_pace = false;          // it made more steps than the base, at the base's speed
  analyzers::SourceLocation place;  // at which it was last seen
};

struct Verdict {
  Answer answer{};
  Answer time_answer{};  // which counts and memory have no part in
  Measure measure{};
  /// Of the measure, for each run.
  std::vector<int64_t> base_ns;
  std::vector<int64_t> head_ns;
  /// 0.15 for a head that takes 15% longer. None without runs to compare.
  std::optional<Estimate> slowdown;
  /// The lines that grew most. The first is the cause, if it is certain.
  std::vector<LineGrowth> lines;
  /// Empty if one side's are for a step and the other's for a run.
  std::vector<CountChange> counts;
  /// The sides' steps are not alike, and the answer depends on whether steps or runs are compared.
  bool measures_disagree = false;
  /// Whether more runs could still change the answer, or find its line.
  bool wants_more_runs = false;
  Scope scope{};
  /// Their ratio is that of `slowdown`.
  experiment::TypicalTimes typical;
  /// With this, the head's time and the slowdown are lower bounds.
  std::optional<UnfinishedHead> unfinished;
  /// The times are those of the counting runs, since there are no others.
  bool is_of_counting_runs = false;
  /// Of a regression, the phase that grew most, if it explains much of it.
  std::optional<PhaseGrowth> phase;
  /// Nothing was compared, since the baseline's steps were found by other rules.
  bool baseline_is_outdated = false;
  /// The times are those of a step, or are scaled to the base's numbers of steps.
  bool ignores_number_of_steps = false;

  [[nodiscard]] bool has_counted() const {
    return std::ranges::any_of(
        counts, [](const CountChange& count) { return count.base > 0 || count.head > 0; });
  }
  [[nodiscard]] const LineGrowth* cause() const {
    return !lines.empty() && lines.front().is_certain ? &lines.front() : nullptr;
  }
};

/// A process is one sample, however many steps it ran.
Verdict judge(const Measurements& base, const Measurements& head, Pairing pairing,
              const CheckRules& rules);

}  // namespace gapscope::check
