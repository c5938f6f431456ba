#include "analyzers/diff/caveats.h"

#include <fmt/format.h>

#include "analyzers/diff/run_coverage.h"
#include "analyzers/diff/unlike_steps.h"
#include "analyzers/results/warnings.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

using Warnings = std::vector<std::string>;

void note_steps(const Diff& diff, Warnings& warnings) {
  const StepStats& before = diff.before.steps;
  const StepStats& after = diff.after.steps;
  const auto either = [&](StepSource source) {
    return before.source == source || after.source == source;
  };
  if (either(StepSource::whole_run) && before.source != after.source &&
      diff.scope == DiffScope::steady_state) {
    warnings.push_back(fmt::format(
        "no steps were found {0}, so that whole run is set against the other's steady state, which "
        "leaves its warm-up out; call gapscope.step() in both to compare steps",
        before.source == StepSource::whole_run ? "before" : "after"));
  }
  if (diff.scope == DiffScope::whole_run) {
    warnings.emplace_back(
        "the steady states cover different parts of the two runs, so all after the imports is "
        "compared, and lines and operators are not");
  }
  const auto [fewer, more] = std::minmax(before.count, after.count);
  if (diff.basis == DiffBasis::step && either(StepSource::period) && more > 2 * fewer) {
    warnings.push_back(fmt::format(
        "steps were inferred from what recurs, and there are {} before but {} after; if both runs "
        "did the same work, their steps are not the same thing: compare with --per run",
        with_commas(before.count), with_commas(after.count)));
  }
  if (diff.before.ranks != diff.after.ranks) {
    warnings.push_back(
        fmt::format("there {} {} before and {} after; times are those of a mean rank",
                    diff.before.ranks == 1 ? "is" : "are", counted(diff.before.ranks, "rank"),
                    diff.after.ranks));
  }
}

/// Gives the answer of the other basis, where that may be the one that the reader is after.
void note_other_basis(const Diff& diff, const Report& before, const Report& after,
                      std::string_view why_unlike, Warnings& warnings) {
  if (!diff.why_not_steps.empty()) {
    warnings.push_back(fmt::format(
        "the mean step took {} before and {} after; if a step is the same work in both, "
        "compare with --per step, or mark it with gapscope.step()",
        duration(mean_step_ns(before)), duration(mean_step_ns(after))));
  } else if (diff.basis == DiffBasis::step && !why_unlike.empty()) {
    warnings.push_back(fmt::format("steps are compared as asked, though {}", why_unlike));
  }
}

/// As when an evaluation or a second loop was added after the last step.
void note_left_out_work(const Diff& diff, const Report& before, const Report& after,
                        Warnings& warnings) {
  if (diff.scope == DiffScope::whole_run || !phases_cover_run(before) || !phases_cover_run(after) ||
      !leave_out_unequal_parts(before, after, /*with_setup=*/false))
    return;
  warnings.push_back(fmt::format(
      "the work outside the steady state, which only the phases include, went from {} to {}",
      duration(left_out_ns(before, /*with_setup=*/false)),
      duration(left_out_ns(after, /*with_setup=*/false))));
}

void note_measuring(const Diff& diff, Warnings& warnings) {
  if (diff.before.source != diff.after.source) {
    warnings.push_back(
        fmt::format("the traces come from different profilers ({} and {}), whose own costs and "
                    "ways of dividing "
                    "host time are part of the difference",
                    diff.before.source, diff.after.source));
  }
  if (!diff.compares_operators) {
    warnings.emplace_back(
        "one run recorded no operators in its steady state, so the other's are not new; to compare "
        "them, record both with --full");
  }
  if (std::abs(diff.crowding_share()) > 0.1 &&
      std::abs(diff.crowding_ns) > diff.whole.after.total_ns() / 100) {
    warnings.push_back(fmt::format(
        "the run {} waited longer for a CPU, by {} for the same work, and all its parts are longer "
        "for it; repeat both on a quiet machine, with no more threads than cores",
        diff.crowding_ns > 0 ? "after" : "before", duration(std::abs(diff.crowding_ns))));
  }
  if (diff.whole.is_within_noise()) return;
  const double share =
      ratio(diff.whole.drivers()[Category::profiler], std::abs(diff.whole.delta_ns()));
  if (share > 0.2) {
    warnings.push_back(
        fmt::format("the profiler's own cost accounts for {} of the difference; record both runs "
                    "without --full",
                    percent(share)));
  }
}

}  // namespace

Warnings caveats_of(const Diff& diff, const Report& before, const Report& after,
                    std::string_view why_unlike) {
  Warnings warnings;
  if ((before.steps().outside_window > 0) != (after.steps().outside_window > 0)) {
    warnings.emplace_back(
        "one run's GPU was recorded for only some steps, and the other's times hold what recording "
        "each launch costs; if that one is bound by launches, record both with "
        "GAPSCOPE_CUDA=whole");
  }
  note_steps(diff, warnings);
  note_other_basis(diff, before, after, why_unlike, warnings);
  note_left_out_work(diff, before, after, warnings);
  note_measuring(diff, warnings);
  const Warnings of_before = warnings_of(before);
  const Warnings of_after = warnings_of(after);
  for (const std::string& warning : of_before) {
    const bool is_shared = std::ranges::count(of_after, warning) > 0;
    warnings.push_back(fmt::format("{}, {}", is_shared ? "in both" : "before", warning));
  }
  for (const std::string& warning : of_after) {
    if (std::ranges::count(of_before, warning) == 0) warnings.push_back("after, " + warning);
  }
  return warnings;
}

}  // namespace gapscope::analyzers
