// Why one run's steps are longer than another's. Both reports are divided by their steps, and then
// subtracted by category, by line and by operator, so that each list adds up to the difference.
// Lines move when code is edited, so they are paired first (line_matching.h). Each change has a
// margin, from the scatter of the steps and the number of samples, to tell it from noise.
// Where a step is not the same thing in both (unlike_steps.h), runs are compared instead.
#pragma once

#include "analyzers/diff/peak_changes.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// What the times of a diff are for: the mean step, or the whole steady state of a mean rank.
GAPSCOPE_VOCABULARY(DiffBasis, step, run);
/// The part of each run that is compared. A whole run begins after its imports, and is never idle.
GAPSCOPE_VOCABULARY(DiffScope, steady_state, whole_run);

/// Some part of the time on both sides.
struct Change {
  Ledger before;
  Ledger after;
  /// The 95% margin of `delta_ns()`, from the noise that the two runs show in themselves.
  int64_t margin_ns = kUnknown;

  [[nodiscard]] int64_t delta_ns() const { return after.total_ns() - before.total_ns(); }
  [[nodiscard]] int64_t delta_ns(Category category) const {
    return after[category] - before[category];
  }
  [[nodiscard]] bool is_within_noise() const { return std::abs(delta_ns()) <= margin_ns; }
  /// The categories that moved the way the whole did, each with how far it moved.
  [[nodiscard]] Ledger drivers() const;
};

struct CategoryChange : Change {
  Category category{};
};

/// A line that has time on one side only has no place on the other.
struct LineChange : Change {
  SourceLocation place_before;
  SourceLocation place_after;

  [[nodiscard]] const SourceLocation& place() const {
    return place_after.known() ? place_after : place_before;
  }
};

struct OperatorChange : Change {
  std::string name;  // empty for the time outside any
  std::optional<double> calls_before;
  std::optional<double> calls_after;
};

/// Over the whole run of a mean rank, whatever the basis.
struct PhaseChange : Change {
  std::string name;
  double count_before = 0;
  double count_after = 0;
};

/// All kernels of a class, on the critical path or not. Classes mean the same in every framework.
struct KernelChange {
  struct Use {
    double count = 0;
    int64_t duration_ns = 0;
  };
  Role kernel_class{};
  Use before;
  Use after;
};

struct DiffSide {
  StepStats steps;
  int64_t ranks = 0;
  int64_t startup_ns = 0;  // of a mean rank
  int64_t margin_ns = kUnknown;
  std::string source;
  int64_t steady_ns = 0;  // of a mean rank
  /// The part of the compared time that is in evaluations and the like, between the steps.
  int64_t apart_ns = 0;
};

/// Categories, lines and operators each add up to `whole`, exactly. Each list begins with what does
/// most to explain the difference, and ends with what works most against it.
struct Diff {
  DiffBasis basis{};
  DiffSide before;
  DiffSide after;
  Change whole;
  /// The part of the difference that comes from one run waiting longer for a CPU, for each moment
  /// that it had one. It is spread over all else, as the ledger counts it with the code held up.
  int64_t crowding_ns = 0;
  /// The category that does most to explain the difference apart from that, if any stands out from
  /// the noise.
  std::optional<Category> cause;
  std::vector<CategoryChange> categories;
  std::vector<LineChange> lines;
  std::vector<OperatorChange> operators;
  std::vector<KernelChange> kernels;
  std::vector<std::string> warnings;
  DiffScope scope{};
  /// Why steps were not compared though both runs have some, as a clause; else empty.
  std::string why_not_steps;
  std::vector<PhaseChange> phases;
  /// Not if one side's operators went unrecorded, so that all of the other's would seem new.
  bool compares_operators = true;
  /// Of the whole run, whatever the basis.
  std::vector<PeakChange> peaks;

  [[nodiscard]] double crowding_share() const {
    return whole.delta_ns() == 0
               ? 0
               : static_cast<double>(crowding_ns) / static_cast<double>(whole.delta_ns());
  }
};

/// With nothing `wanted`, compares steps if they are alike. Compares runs in any case unless both
/// have steps. Throws InputError if either has no time at all.
Diff compare(const Report& before, const Report& after, std::optional<DiffBasis> wanted = {});

}  // namespace gapscope::analyzers
