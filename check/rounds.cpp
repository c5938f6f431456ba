#include "check/rounds.h"

#include <fmt/format.h>

#include "analyzers/regression/survey.h"
#include "base/error.h"
#include "base/numbers.h"
#include "trace/spool/host.h"

namespace gapscope::check {
namespace {

constexpr int64_t kShortestTurnNs = 16 * kMillisecondNs;
constexpr int64_t kLongestTurnNs = 1000 * kMillisecondNs;
/// A program that mostly waits gains nothing from turns, and would often be stopped in a wait.
constexpr double kMostClockedShare = 0.6;

const char* name_of(Side side) { return side == kBase ? "base" : "head"; }

Side other_than(Side side) { return side == kBase ? kHead : kBase; }

int64_t typical_ns(const analyzers::Measurements& side, int64_t analyzers::Timing::*field) {
  std::vector<int64_t> values_ns;
  values_ns.reserve(side.runs.size());
  for (const analyzers::Timing& run : side.runs) values_ns.push_back(run.*field);
  return values_ns.empty() ? side.survey.timing.*field : median(values_ns);
}

/// Takes two lengths for equal if noise could have made their difference.
void level(int64_t& first_ns, int64_t& second_ns, double noise_factor) {
  if (ratio(std::max(first_ns, second_ns), std::min(first_ns, second_ns)) < noise_factor)
    first_ns = second_ns = std::midpoint(first_ns, second_ns);
}

}  // namespace

Rounds::Rounds(Workplace workplace, analyzers::Measurements base, analyzers::Measurements head,
               bool may_take_turns)
    : workplace_(std::move(workplace)),
      sides_{std::move(base), std::move(head)},
      may_take_turns_(may_take_turns && workloads::ProcessTree::can_be_found()) {}

bool Rounds::takes_turns() const {
  // While a program is stopped, a GPU would work off its queue, and a helper's wait would pass.
  return may_take_turns_ && is_surveyed_[kBase] && is_surveyed_[kHead] &&
         std::ranges::none_of(sides_, [](const analyzers::Measurements& side) {
           return side.survey.uses_gpu || side.survey.has_waiting_helper ||
                  side.survey.clocked_share > kMostClockedShare;
         });
}

RunRequest Rounds::request_for(Side side, bool full) const {
  const std::string name = name_of(side);
  return {name,
          sides_[side].command,
          workplace_.collector,
          workplace_.scratch_folder / (name + ".db"),
          {{"GAPSCOPE_FULL", full || sides_[kBase].runs_are_recorded_whole ? "1" : "0"},
           {"GAPSCOPE_BUDGET", "2%"}}};
}

TurnPlan Rounds::plan() const {
  TurnPlan plan{.turn_ns = kShortestTurnNs};
  const bool by_steps = has_steps(kBase) && has_steps(kHead);
  for (const Side side : {kBase, kHead}) {
    const analyzers::Measurements& known = sides_[side];
    const int64_t steady_ns =
        typical_ns(known, by_steps ? &analyzers::Timing::steady_ns : &analyzers::Timing::wall_ns);
    plan.courses[side] = {
        by_steps ? startup_progress_[side] : 0, std::max<int64_t>(1, steady_ns),
        2 * std::max(known.survey.timing.wall_ns, typical_ns(known, &analyzers::Timing::wall_ns)) +
            spool::kSecondNs};
    // What goes by the clock is cut short by a stop, so a turn must hold many such waits.
    if (known.survey.clocked_share < 0.02) continue;
    const double clocked = known.survey.clocked_share / std::max(1.0, known.survey.timing.steps);
    plan.turn_ns = std::clamp(scaled(steady_ns, 10 * clocked), plan.turn_ns, kLongestTurnNs);
  }
  auto& [base, head] = plan.courses;
  // The surveys were not paired, so they tell only of large differences.
  const bool is_first = sides_[kBase].runs.empty();
  level(base.steady_ns, head.steady_ns, is_first ? 1.6 : 1.08);
  return plan;
}

void Rounds::note_unfinished_head(RecordedRun& run) {
  if (run.wait_for(0)) return;
  const FinishedRun cut = run.cut_off();
  unfinished_head_ = analyzers::unfinished_run_of(cut.trace, cut.wall_ns, cut.end_ns);
}

std::optional<FinishedRun> Rounds::run_alone(Side side, bool full) {
  RecordedRun run(request_for(side, full));
  if (run_to_end(run, workplace_.deadline_ns, full)) return run.finish();
  if (side == kHead) note_unfinished_head(run);
  return {};
}

/// With both running freely, a head that hangs can be told from one that waited for the base.
void Rounds::run_out(RecordedRun& base, RecordedRun& head) {
  if (!base.has_ended() && !run_to_end(base, workplace_.deadline_ns, false)) return;
  if (!run_to_end(head, workplace_.deadline_ns, false)) return note_unfinished_head(head);
  if (++rounds_given_up_ < 2) return;
  may_take_turns_ = false;
  start_over("A command took far longer beside the other, so the sides did not take turns.");
}

std::vector<FinishedRun> Rounds::run_both() {
  const Side first = random_() % 2 == 0 ? kBase : kHead;
  std::vector<FinishedRun> finished(2);
  if (!takes_turns()) {
    for (const Side side : {first, other_than(first)}) {
      std::optional<FinishedRun> run = run_alone(side, false);
      if (!run) return {};
      finished[side] = std::move(*run);
    }
    return finished;
  }
  std::array<std::unique_ptr<RecordedRun>, 2> runs;
  for (const Side side : {first, other_than(first)})
    runs[side] = std::make_unique<RecordedRun>(request_for(side, false));
  if (!take_turns({runs[kBase].get(), runs[kHead].get()}, plan(), workplace_.deadline_ns,
                  random_)) {
    run_out(*runs[kBase], *runs[kHead]);
    return {};
  }
  rounds_given_up_ = 0;
  for (const Side side : {kBase, kHead}) finished[side] = runs[side]->finish();
  return finished;
}

bool Rounds::survey(Side side) {
  const std::optional<FinishedRun> run = run_alone(side, true);
  if (!run) return false;
  sides_[side].survey = analyzers::survey_of(run->trace, run->wall_ns, run->end_ns);
  is_surveyed_[side] = true;
  // The last reading of the start-up, or else the first operator or mark of all.
  const auto later = run->progress.upper_bound(sides_[side].survey.steady_start_ns);
  startup_progress_[side] = later == run->progress.begin() ? 1 : std::prev(later)->second + 1;
  return true;
}

void Rounds::start_over(std::string reason) {
  for (const Side side : {kBase, kHead}) {
    if (is_surveyed_[side]) sides_[side].runs.clear();
  }
  notes_.push_back(std::move(reason));
}

/// Unmarked steps are found only if several fit into one window of recording.
bool Rounds::has_lost_its_steps(Side side, const analyzers::Timing& timing) {
  const bool are_compared =
      !compares_wall_times_ && has_steps(side) &&
      (has_steps(other_than(side)) || sides_[other_than(side)].command.empty());
  const analyzers::Survey& survey = sides_[side].survey;
  if (are_compared && timing.steps == 0 &&
      (!survey.steps_are_guessed || 10 * timing.steady_ns < survey.timing.steady_ns)) {
    throw InputError(fmt::format(
        "the {} command made steps in its first run, but none in a later one; make each "
        "run do the same work, and not resume from the one before",
        name_of(side)));
  }
  bool& whole = sides_[kBase].runs_are_recorded_whole;
  // A stored baseline cannot be measured again.
  if (!are_compared || sides_[side].has_steps_of_survey(timing) || whole || !is_surveyed_[kBase])
    return false;
  whole = true;
  start_over(
      "The steps could be found only with every operator recorded, which lengthens them. Mark them "
      "with gapscope.step() to time them at their own speed.");
  return true;
}

bool Rounds::add_run(Side side) {
  const std::optional<FinishedRun> run = run_alone(side, false);
  if (!run) return false;
  analyzers::Timing timing = analyzers::timing_of(run->trace, run->wall_ns, run->end_ns);
  if (!has_lost_its_steps(side, timing)) sides_[side].runs.push_back(std::move(timing));
  return true;
}

bool Rounds::add_round() {
  const std::vector<FinishedRun> runs = run_both();
  if (runs.empty()) return spool::now_ns() <= workplace_.deadline_ns;
  if (std::ranges::any_of(runs, &FinishedRun::ran_while_stopped)) {
    may_take_turns_ = false;
    start_over("A part of a command could not be stopped, so the sides did not take turns.");
    return true;
  }
  std::array<analyzers::Timing, 2> timings;
  for (const Side side : {kBase, kHead}) {
    timings[side] = analyzers::timing_of(runs[side].trace, runs[side].wall_ns, runs[side].end_ns);
    if (has_lost_its_steps(side, timings[side])) return true;
  }
  for (const Side side : {kBase, kHead}) sides_[side].runs.push_back(std::move(timings[side]));
  return true;
}

}  // namespace gapscope::check
