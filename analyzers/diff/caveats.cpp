#include "analyzers/diff/caveats.h"

#include <fmt/format.h>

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
                      Warnings& warnings) {
  if (!diff.why_not_steps.empty()) {
    const auto step_ns = [](const Report& report) {
      return report.steady_ns / std::max<int64_t>(1, report.step_count());
    };
    warnings.push_back(fmt::format(
        "the mean step took {} before and {} after; to compare steps, call gapscope.step() after "
        "the same work in both",
        duration(step_ns(before)), duration(step_ns(after))));
  } else if (diff.basis == DiffBasis::step && steps_and_run_disagree(before, after)) {
    warnings.push_back(fmt::format(
        "all steps together went the other way, from {} to {}; if both runs did the same work, "
        "compare with --per run",
        duration(before.steady_ns / diff.before.ranks),
        duration(after.steady_ns / diff.after.ranks)));
  }
}

void note_measuring(const Diff& diff, Warnings& warnings) {
  if (diff.before.source != diff.after.source) {
    warnings.push_back(
        fmt::format("the traces come from different profilers ({} and {}), whose own costs and "
                    "ways of dividing "
                    "host time are part of the difference",
                    diff.before.source, diff.after.source));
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

Warnings caveats_of(const Diff& diff, const Report& before, const Report& after) {
  Warnings warnings;
  note_steps(diff, warnings);
  note_other_basis(diff, before, after, warnings);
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
