// What `try` found out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/source_location.h"
#include "base/estimate.h"
#include "base/vocabulary.h"

namespace gapscope::tryout {

/// The names are public.
GAPSCOPE_VOCABULARY(Fate,
                    untried,     // the time ran out first
                    refused,     // the source could break its condition, so it never ran
                    dropped,     // it failed, changed the results, or gained nothing
                    on_request,  // it gains, at a cost in precision
                    left_out,    // it gains, but adds nothing to those that were kept
                    kept);

/// A peak of memory, in the rounds that were timed.
struct PeakEffect {
  int64_t unpatched_bytes = 0;
  /// 0 unless it stands out from the noise.
  int64_t change_bytes = 0;
};

/// One remedy, or several together.
struct Trial {
  std::string title;
  analyzers::SourceLocation place;
  Fate fate{};
  /// Why it was not kept, as a clause.
  std::string reason;
  /// Shares of the step, the first by the report and the second by the clock.
  std::optional<double> predicted;
  std::optional<Estimate> saving;
  int rounds = 0;
  /// What it adds to the start, as by compiling.
  int64_t one_time_ns = 0;
  /// How its results compare with the unpatched program's, as a clause.
  std::string results;
  std::optional<double> difference;
  std::vector<std::string> notes;
  std::string patch;
  /// Of the process, and on its fullest GPU.
  std::optional<PeakEffect> ram;
  std::optional<PeakEffect> gpu;
};

struct TryResult {
  std::string command;
  /// Whose rounds are the steps. If it is not known, the whole run was timed.
  analyzers::SourceLocation loop;
  double step_ns = 0;
  int64_t steps_timed = 0;
  /// 0 if no trial ran to the program's end.
  int64_t steps_in_run = 0;
  std::vector<Trial> trials;
  /// All that was kept, as it was measured together.
  std::optional<Trial> best;
  std::string patch_file;
  std::string layer;
  bool was_interrupted = false;
  bool ran_out_of_time = false;
  int64_t took_ns = 0;
};

}  // namespace gapscope::tryout
