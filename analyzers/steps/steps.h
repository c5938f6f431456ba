// Finds the processes that run steps, and where their steps and their start-up lie.
//
// The first source that gives steps is taken: the user's marks, another profiler's steps, the
// optimizer's calls, compiled training calls (all in marked_steps.h), a service's requests
// (requests.h), generated tokens (generation.h), a period in the operators (period.h), and failing
// those the whole run as one step. Early steps that are far slower than the later ones are warm-up,
// and what a training loop does now and then between its steps is set apart (interludes.h).
//
//   | imports, set-up | slow step | step | step | step | step | saving |
//   |<------- start-up ---------->|<----- steady state ------>|
//
// The ranks are the processes that most surely run steps, and not their launchers or workers.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "analyzers/results/step_source.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// A stretch that is no part of any step, such as an evaluation.
struct Interlude {
  std::string_view phase;
  Interval at;
};

struct ServedRequest {
  Interval at;
  TrackId thread{};
};

/// The generation of one batch of texts.
struct Sequence {
  /// Up to the first token.
  Interval prefill;
  /// Each later token; they follow one another.
  std::vector<Interval> tokens;
  /// How many texts the batch has, if each call is given all their tokens so far; else 0.
  int64_t recomputed_texts = 0;
  /// The user's line that calls the model.
  FrameId site{};
};

struct AroundWindow;

struct Steps {
  ProcessId process{};
  TrackId thread{};  // that does the stepping
  StepSource source = StepSource::whole_run;
  /// The steady state, as the host sees it.
  Interval steady;
  /// The steady steps whose bounds are known, in order.
  std::vector<Interval> known;
  /// Larger than `known.size()` if steps also ran outside the recording windows; it is then an
  /// estimate from the count of operators.
  int64_t count = 1;
  /// When the program's own work ended, which may be long after its last step.
  int64_t work_end_ns = INT64_MIN;
  bool device_is_recorded = true;
  /// Set if these are only the steps of a window in which the GPU was recorded.
  std::shared_ptr<const AroundWindow> around_window;
  /// Set if a segment's steps all lie outside that window, and so count as none.
  int64_t outside_window = 0;
  std::string unit = "step";
  /// How many steps came before the steady ones.
  int64_t warm_up = 0;
  /// The user's line that ends a step, if one does.
  FrameId site{};

  /// From the end of the imports to the end of the program's work. All that follows is of this.
  Interval run = kNoInterval;
  std::vector<Interlude> interludes;  // in order, and disjoint
  std::vector<Sequence> sequences;
  std::vector<ServedRequest> requests;  // by start; they may overlap
  /// Between a service's requests. It is left out of the steady state.
  std::vector<Interval> idle;

  /// What that recording has added to them, if it is known.
  [[nodiscard]] int64_t recording_ns() const;
  [[nodiscard]] bool is_service() const { return !requests.empty(); }
  [[nodiscard]] bool count_is_estimate() const { return count != std::ssize(known); }
};

/// What the steps outside a GPU's window tell.
struct AroundWindow {
  Steps all;
  /// When the recording was over; kTimeLimitNs if it went on to the end.
  int64_t end_ns = kTimeLimitNs;
  /// Otherwise a little of its cost has stayed.
  bool is_detached = false;
  /// How much longer the window's steps took, all together, than so many of those beside it.
  int64_t recording_ns = 0;
  /// Of all steps outside a window that has ended; else 0.
  int64_t median_ns = 0;
  int64_t mean_ns = 0;

  [[nodiscard]] bool has_ended() const { return end_ns < kTimeLimitNs; }
};

inline int64_t Steps::recording_ns() const {
  return around_window ? around_window->recording_ns : 0;
}

/// One entry for each rank, and at least one if the trace has any process.
std::vector<Steps> find_ranks(const Timeline& timeline);

}  // namespace gapscope::analyzers
