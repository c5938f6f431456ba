#include "check/measure/runner.h"

#include <fmt/format.h>
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/numbers.h"
#include "check/measure/from_trace.h"
#include "experiment/turns.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/host.h"

namespace gapscope::check {
namespace {

constexpr int64_t kShortestTurnNs = 16 * kMillisecondNs;
constexpr int64_t kLongestTurnNs = 1000 * kMillisecondNs;
/// A program that mostly waits gains nothing from turns, and would often be stopped in a wait.
constexpr double kMostWallClockShare = 0.6;

const char* side_name(Side side) { return side == kBase ? "base" : "head"; }

Side other_than(Side side) { return side == kBase ? kHead : kBase; }

int64_t typical_ns(const Measurements& side, int64_t Timing::*field) {
  std::vector<int64_t> values_ns;
  values_ns.reserve(side.runs.size());
  for (const Timing& run : side.runs) values_ns.push_back(run.*field);
  return values_ns.empty() ? side.counting_run.timing.*field : median(values_ns);
}

/// Takes two lengths for equal if noise could have made their difference.
void equalize_if_close(int64_t& first_ns, int64_t& second_ns, double noise_factor) {
  if (ratio(std::max(first_ns, second_ns), std::min(first_ns, second_ns)) < noise_factor)
    first_ns = second_ns = std::midpoint(first_ns, second_ns);
}

}  // namespace

Runner::Runner(RunSettings settings, Measurements base, Measurements head, bool may_take_turns)
    : settings_(std::move(settings)),
      sides_{std::move(base), std::move(head)},
      may_take_turns_(may_take_turns && experiment::can_take_turns()) {}

bool Runner::takes_turns() const {
  // While a program is stopped, a GPU would work off its queue, and a helper's wait would pass.
  return may_take_turns_ && runs_here_[kBase] && runs_here_[kHead] &&
         std::ranges::none_of(sides_, [](const Measurements& side) {
           return side.counting_run.uses_gpu || side.counting_run.has_waiting_helper ||
                  side.counting_run.wall_clock_share > kMostWallClockShare;
         });
}

std::unique_ptr<experiment::RecordedRun> Runner::start(Side side, bool full) const {
  process::Command command{
      process::in_shell(sides_[side].command),
      {{"GAPSCOPE_FULL", full || sides_[kBase].runs_are_recorded_whole ? "1" : "0"},
       {"GAPSCOPE_BUDGET", "2%"}}};
  // A regression may lie in any step, and a baseline's times hold the cost of recording them all.
  const char* given = std::getenv("GAPSCOPE_CUDA");
  const std::string words = given != nullptr ? given : "";
  if (words.find("window") == std::string::npos)
    command.environment["GAPSCOPE_CUDA"] = words.empty() ? "whole" : words + ",whole";
  return std::make_unique<RecordedRun>(
      std::move(command), settings_.collector,
      settings_.scratch_folder / fmt::format("{}.db", side_name(side)));
}

void Runner::check_success(Side side, RecordedRun& run, std::string_view advice) const {
  const process::Outcome outcome = run.child().finish();
  if (outcome.succeeded()) return;
  constexpr size_t kMostErrorLines = 40;
  throw CommandFailed(fmt::format("the {} command, `{}`, {}; {}", side_name(side),
                                  masked_command(sides_[side].command), outcome.ending(), advice),
                      process::last_lines(outcome.errors, kMostErrorLines));
}

bool Runner::run_to_end(Side side, RecordedRun& run, bool watches_progress) const {
  if (spool::now_ns() > settings_.deadline_ns) return false;
  while (!run.child().wait_for((watches_progress ? 10 : 200) * kMillisecondNs)) {
    if (spool::now_ns() > settings_.deadline_ns) return false;
    if (watches_progress) run.progress();
  }
  check_success(side, run, "mend it, and check again");
  return true;
}

bool Runner::take_turns(const BothRuns& runs) const {
  constexpr std::string_view kAdvice =
      "it had passed by itself, so if the two share a port or a file, add --one-at-a-time";
  experiment::TurnPlan plan{kShortestTurnNs, settings_.deadline_ns};
  std::array<experiment::TurnTaker, 2> takers;
  const bool by_steps = has_steps(kBase) && has_steps(kHead);
  for (const Side side : {kBase, kHead}) {
    const Measurements& known = sides_[side];
    const int64_t steady_ns = typical_ns(known, by_steps ? &Timing::steady_ns : &Timing::wall_ns);
    RecordedRun* run = runs[side].get();
    const int64_t startup_progress = by_steps ? startup_progress_[side] : 0;
    const int64_t wall_ns =
        std::max(known.counting_run.timing.wall_ns, typical_ns(known, &Timing::wall_ns));
    takers[side] = {.child = &run->child(),
                    .has_started_up = [=] { return run->progress() >= startup_progress; },
                    .check_success = [=, this] { check_success(side, *run, kAdvice); },
                    .steady_ns = std::max<int64_t>(1, steady_ns),
                    .most_ns = 2 * wall_ns + kSecondNs};
    // What goes by the clock is cut short by a stop, so a turn must hold many such waits.
    if (known.counting_run.wall_clock_share < 0.02) continue;
    const double share_per_step =
        known.counting_run.wall_clock_share / std::max(1.0, known.counting_run.timing.steps);
    plan.turn_ns = std::clamp(scaled(steady_ns, 10 * share_per_step), plan.turn_ns, kLongestTurnNs);
  }
  auto& [base, head] = takers;
  // The counting runs were not paired, so they tell only of large differences.
  const bool is_first = sides_[kBase].runs.empty();
  equalize_if_close(base.steady_ns, head.steady_ns, is_first ? 1.6 : 1.08);
  return experiment::take_turns(takers, plan);
}

void Runner::note_unfinished_head(RecordedRun& run) {
  if (run.child().wait_for(0)) return;
  const FinishedRun cut = run.finish();
  unfinished_head_ = unfinished_run_of(cut.trace, cut.wall_ns, cut.end_ns);
}

std::optional<experiment::FinishedRun> Runner::run_alone(Side side, bool full) {
  const std::unique_ptr<RecordedRun> run = start(side, full);
  if (run_to_end(side, *run, full)) return run->finish();
  if (side == kHead) note_unfinished_head(*run);
  return {};
}

/// With both running freely, a head that hangs can be told from one that waited for the base.
void Runner::end_without_turns(RecordedRun& base, RecordedRun& head) {
  if (!base.child().has_ended() && !run_to_end(kBase, base, false)) return;
  if (!run_to_end(kHead, head, false)) return note_unfinished_head(head);
  if (++rounds_given_up_ < 2) return;
  may_take_turns_ = false;
  start_over("A command took far longer beside the other, so the sides did not take turns.");
}

std::vector<experiment::FinishedRun> Runner::run_both(Side first) {
  std::vector<FinishedRun> finished(2);
  if (!takes_turns()) {
    for (const Side side : {first, other_than(first)}) {
      std::optional<FinishedRun> run = run_alone(side, false);
      if (!run) return {};
      finished[side] = std::move(*run);
    }
    return finished;
  }
  BothRuns runs;
  for (const Side side : {first, other_than(first)}) runs[side] = start(side, false);
  if (!take_turns(runs)) {
    end_without_turns(*runs[kBase], *runs[kHead]);
    return {};
  }
  rounds_given_up_ = 0;
  for (const Side side : {kBase, kHead}) finished[side] = runs[side]->finish();
  return finished;
}

bool Runner::add_counting_run(Side side) {
  const std::optional<FinishedRun> run = run_alone(side, true);
  if (!run) return false;
  sides_[side].counting_run = counting_run_of(run->trace, run->wall_ns, run->end_ns);
  runs_here_[side] = true;
  // The last reading of the start-up, or else the first operator or mark of all.
  const auto later = run->progress.upper_bound(sides_[side].counting_run.steady_start_ns);
  startup_progress_[side] = later == run->progress.begin() ? 1 : std::prev(later)->second + 1;
  return true;
}

void Runner::start_over(std::string reason) {
  for (const Side side : {kBase, kHead}) {
    if (runs_here_[side]) sides_[side].runs.clear();
  }
  notes_.push_back(std::move(reason));
}

/// Unmarked steps are found only if several fit into one window of recording.
bool Runner::has_lost_its_steps(Side side, const Timing& timing) {
  const bool are_compared =
      !compares_wall_times_ && has_steps(side) &&
      (has_steps(other_than(side)) || sides_[other_than(side)].command.empty());
  const CountingRun& counting_run = sides_[side].counting_run;
  if (are_compared && timing.steps == 0 &&
      (!counting_run.steps_are_guessed || 10 * timing.steady_ns < counting_run.timing.steady_ns)) {
    throw InputError(fmt::format(
        "the {} command made steps in its first run, but none in a later one; make each "
        "run do the same work, and not resume from the one before",
        side_name(side)));
  }
  bool& whole = sides_[kBase].runs_are_recorded_whole;
  // A stored baseline cannot be measured again.
  if (!are_compared || sides_[side].has_steps_of_counting_run(timing) || whole ||
      !runs_here_[kBase])
    return false;
  whole = true;
  start_over(
      "The steps could be found only with every operator recorded, which lengthens them. Mark them "
      "with gapscope.step() to time them at their own speed.");
  return true;
}

bool Runner::add_run(Side side) {
  const std::optional<FinishedRun> run = run_alone(side, false);
  if (!run) return false;
  Timing timing = timing_of(run->trace, run->wall_ns, run->end_ns);
  if (!has_lost_its_steps(side, timing)) sides_[side].runs.push_back(std::move(timing));
  return true;
}

bool Runner::add_round(const experiment::Round& round) {
  const std::vector<FinishedRun> runs = run_both(static_cast<Side>(round.order.front()));
  if (runs.empty()) return spool::now_ns() <= settings_.deadline_ns;
  if (std::ranges::any_of(runs, &FinishedRun::ran_while_stopped)) {
    may_take_turns_ = false;
    start_over("A part of a command could not be stopped, so the sides did not take turns.");
    return true;
  }
  std::array<Timing, 2> timings;
  for (const Side side : {kBase, kHead}) {
    timings[side] = timing_of(runs[side].trace, runs[side].wall_ns, runs[side].end_ns);
    if (has_lost_its_steps(side, timings[side])) return true;
  }
  for (const Side side : {kBase, kHead}) sides_[side].runs.push_back(std::move(timings[side]));
  return true;
}

}  // namespace gapscope::check
