#include "analyzers/diff/unlike_steps.h"

#include <fmt/format.h>

#include <filesystem>
#include <ranges>

#include "analyzers/diff/line_matching.h"
#include "analyzers/diff/run_coverage.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

int64_t all_steps(const Report& report) { return report.steps().all_steady(); }

/// A mark or a period may be of anything.
bool has_plain_unit(const StepStats& steps) { return steps.unit == StepStats().unit; }

/// One framework calls an optimizer where another calls a compiled function, of any name.
bool is_an_update(const StepStats& steps) {
  return steps.source == StepSource::optimizer || steps.source == StepSource::training_call;
}

/// A compiled call is counted exactly, but may hold any number of updates.
bool may_be_of_any_size(const StepStats& steps) {
  return steps.source == StepSource::period || steps.source == StepSource::training_call;
}

double factor_between(int64_t one, int64_t other) {
  return ratio(std::max(one, other), std::min(one, other));
}

std::vector<SourceLocation> steady_places_of(const Report& report) {
  const auto places = std::views::keys(report.steady.lines);
  return {places.begin(), places.end()};
}

/// Whether most of either steady state is spent at lines that the other does not have.
bool run_different_lines(const Report& before, const Report& after) {
  int64_t shared_before_ns = 0;
  int64_t shared_after_ns = 0;
  for (const auto& [old, now] : match_lines(steady_places_of(before), steady_places_of(after))) {
    // Two loops are often laid out alike, so a match by position tells nothing.
    if (old.source != now.source || (old.source.empty() && old.line != now.line)) continue;
    shared_before_ns += before.steady.lines.at(old).total_ns();
    shared_after_ns += after.steady.lines.at(now).total_ns();
  }
  return 2 * shared_before_ns < before.steady_ns || 2 * shared_after_ns < after.steady_ns;
}

bool has_room_for_another_loop(const Report& report) {
  if (!phases_cover_run(report)) return 5 * report.trailing_ns > report.steady_ns;
  int64_t outside_ns = report.run_ns() - all_steady_ns(report);
  for (const RankSummary& rank : report.ranks) outside_ns += rank.steps.apart_ns;
  for (const std::string_view phase : {kSetupPhase, kCompilePhase, kIdlePhase, kEvalPhase,
                                       kCheckpointPhase, kRolloutPhase, kPrefillPhase})
    outside_ns -= phase_ns(report, phase);
  return 5 * outside_ns > all_steady_ns(report);
}

/// A loop that was rewritten or ported also has new lines, but leaves no other loop beside it.
bool come_from_different_loops(const Report& before, const Report& after) {
  const SourceLocation& old = before.steps().place;
  const SourceLocation& now = after.steps().place;
  if (!old.known() || !now.known() || before.steps().source != after.steps().source) return false;
  const bool reads_alike = old.function == now.function && old.source == now.source;
  if (reads_alike && old.line == now.line) return false;
  const bool counts_agree = factor_between(all_steps(before), all_steps(after)) < 1.3;
  const bool is_same_file =
      std::filesystem::path(old.file).filename() == std::filesystem::path(now.file).filename();
  if (counts_agree && !is_same_file) return false;
  const bool first_has_room = has_room_for_another_loop(before);
  const bool second_has_room = has_room_for_another_loop(after);
  const bool has_room = counts_agree && reads_alike ? first_has_room && second_has_room
                                                    : first_has_room || second_has_room;
  return has_room && run_different_lines(before, after);
}

/// Whether one run has several times the steps, and they are far shorter though the run is longer.
bool steps_and_run_disagree(const Report& before, const Report& after) {
  // A GPU's window has as many steps as fit into its time.
  if (before.steps().outside_window + after.steps().outside_window > 0) return false;
  const bool before_has_more = before.steps().count > after.steps().count;
  const Report& many = before_has_more ? before : after;
  const Report& few = before_has_more ? after : before;
  const auto rank_ns = [](const Report& each) {
    return ratio(each.steady_ns, std::ssize(each.ranks));
  };
  // A run that is merely longer has steps of about the same length.
  return many.steps().count > 2 * few.steps().count &&
         mean_step_ns(few) > scaled(mean_step_ns(many), 1.5) && rank_ns(many) > 1.1 * rank_ns(few);
}

}  // namespace

int64_t mean_step_ns(const Report& report) {
  return report.steady_ns / std::max<int64_t>(1, report.step_count());
}

std::string why_kinds_differ(const StepStats& one, const StepStats& other, std::string_view first,
                             std::string_view second) {
  if (has_plain_unit(one) || has_plain_unit(other)) return {};
  if (one.unit != other.unit && !(is_an_update(one) && is_an_update(other))) {
    return fmt::format("the steps are {}s {} and {}s {}", one.unit, first, other.unit, second);
  }
  // The batches inside a compiled call cannot be seen.
  if (one.source != other.source || one.batches == other.batches) return {};
  return fmt::format("a step has {} {} {} and {} {}", one.batches,
                     one.batches == 1 ? "batch" : "batches", first, other.batches, second);
}

UnlikeSteps find_unlike_steps(const Report& before, const Report& after) {
  const StepStats& one = before.steps();
  const StepStats& other = after.steps();
  if (come_from_different_loops(before, after)) {
    return {fmt::format("the steps are those of different loops, at line {} before and {} after",
                        one.place.line, other.place.line),
            true};
  }
  if (std::string reason = why_kinds_differ(one, other, "before", "after"); !reason.empty())
    return {std::move(reason)};
  const bool are_inferred =
      may_be_of_any_size(one) || may_be_of_any_size(other) || one.source != other.source;
  if (!are_inferred || !steps_and_run_disagree(before, after)) return {};
  // The guess may be wrong, so the verdict must show that the steps went the other way.
  return {
      fmt::format("the {} of {} before and the {} of {} after seem to divide the work differently",
                  counted(one.count, one.unit), duration(mean_step_ns(before)),
                  counted(other.count, other.unit), duration(mean_step_ns(after)))};
}

}  // namespace gapscope::analyzers
