// What the check knows of one command, free of the traces that it came from.
//
// A trace is too large to keep for every run, so each is boiled down at once (from_trace.h) to a
// few times, with their lines. runner.h makes the runs, and baseline.h stores them in a file.
//
//   |-- startup_ns --|------ steady_ns ------|-- a second loop, saving --|- exit -|
//                       the main loop            OutsideMainLoop
//   |------------------------------- wall_ns -------------------------------------|
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/memory.h"
#include "analyzers/results/rank_summary.h"
#include "analyzers/results/source_location.h"

namespace gapscope::check {

/// What is counted. The names are public.
GAPSCOPE_VOCABULARY(Counter, operators, launches, syncs, bytes_copied, recompiles);

struct Count {
  double per_step = 0;
  /// How far it may move by which steps were counted; 0 if all steps are alike.
  double margin = 0;
  std::map<analyzers::SourceLocation, double> lines;
};

struct MarkedLoop {
  int64_t ns = 0;
  double steps = 0;
};

/// What a run does apart from its main loop and its start-up.
struct OutsideMainLoop {
  /// Further loops whose steps are marked, as an optimizer's are.
  int64_t loops_ns = 0;
  double loop_steps = 0;
  /// Loops before the main one that were found from the repetition of operators.
  int64_t guessed_ns = 0;
  /// All else after the main loop, but for imports and a usual exit.
  int64_t rest_ns = 0;
  std::map<analyzers::SourceLocation, analyzers::Ledger> lines;
  /// If the main loop is several: those of programs in a row, or with marks on different lines.
  std::vector<MarkedLoop> parts;

  [[nodiscard]] int64_t total_ns() const { return loops_ns + guessed_ns + rest_ns; }
};

using PhaseTimes = std::map<std::string, int64_t>;

/// The most that one process had in tensors on a device.
struct Peak {
  std::string device;
  int64_t bytes = 0;
  bool is_exact = true;
  std::vector<analyzers::MemoryShare> shares;

  [[nodiscard]] bool is_on_gpu() const { return device != kCpuDevice; }
};

/// Of a whole run.
struct MemoryPeaks {
  /// Of the fullest GPU and of the CPU, where they hold tensors.
  std::vector<Peak> peaks;
  /// The process of a peak was killed, or the recording paused.
  bool is_partial = false;
  /// A request was refused, or a process killed, though the command succeeded.
  bool ran_out = false;
};

/// One run, with the profiler's cost held down.
struct Timing {
  int64_t wall_ns = 0;
  int64_t startup_ns = 0;
  int64_t steady_ns = 0;  // of a mean rank, as are the steps and lines
  double steps = 0;       // 0 if none were found
  bool steps_are_estimated = false;
  std::map<analyzers::SourceLocation, analyzers::Ledger> lines;
  /// A baseline may lack it.
  std::optional<OutsideMainLoop> outside;
  int64_t run_queue_ns = 0;  // of the thread that waited longest for a CPU
  /// Of the whole run. A baseline may lack them.
  PhaseTimes phases;
  double warm_up_steps = 0;  // before the steady ones; 0 in a baseline that lacks them
  /// A baseline may lack it.
  std::optional<MemoryPeaks> memory;

  /// From the main loop's end to the command's.
  [[nodiscard]] int64_t tail_ns() const {
    return std::max<int64_t>(0, wall_ns - startup_ns - steady_ns);
  }
};

/// A run that the time limit cut off.
struct UnfinishedRun {
  Timing timing;
  bool steps_are_guessed = false;
  analyzers::SourceLocation place;  // at which it was last seen
};

/// One run with every operator recorded. It is slowed by that, but its counts are exact.
struct CountingRun {
  Timing timing;
  /// Whether the steps were found from the repetition of operators, and not marked.
  bool steps_are_guessed = false;
  std::map<Counter, Count> counts;
  bool uses_gpu = false;
  int64_t steady_start_ns = 0;  // on the trace's clock
  /// The share of the time that passes by the clock, whether the program runs or not: sleep, I/O,
  /// waits for workers, loops that watch the clock, and all that the trace cannot tell from them.
  double wall_clock_share = 0;
  /// Whether another thread keeps sleeping or waiting for I/O, as a loader that prefetches does.
  bool has_waiting_helper = false;
  /// For a step of `OutsideMainLoop`'s loops; empty without any.
  std::map<Counter, Count> other_counts;
  /// Whether a process that made steps crashed, which its parent may not pass on.
  bool has_crash = false;
  /// What a step is: only the source, the unit and the batches are set. A baseline may lack it.
  std::optional<analyzers::StepStats> step_kind;
  /// The usual first axis of what a model is trained on; 0 if unknown.
  int64_t batch_size = 0;

  [[nodiscard]] bool has_steps_from(analyzers::StepSource source) const {
    return step_kind && step_kind->source == source;
  }
  /// Whether gapscope chose what a step is, so that an edit can change how much work one holds.
  [[nodiscard]] bool steps_are_inferred() const {
    return steps_are_guessed || has_steps_from(analyzers::StepSource::training_call) ||
           has_steps_from(analyzers::StepSource::token);
  }

  [[nodiscard]] double operators() const {
    const auto count = counts.find(Counter::operators);
    return count == counts.end() ? 0 : count->second.per_step;
  }
};

struct Measurements {
  std::string command;
  CountingRun counting_run;
  std::vector<Timing> runs;
  /// The base's holds for both sides.
  bool runs_are_recorded_whole = false;

  /// Not if the run's windows showed no steps, or those of an inner loop.
  [[nodiscard]] bool has_steps_of_counting_run(const Timing& run) const {
    return run.steps > 0 && (!run.steps_are_estimated || run.steps < 8 * counting_run.timing.steps);
  }
};

}  // namespace gapscope::check
