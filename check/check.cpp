#include "check/check.h"

#include <fmt/format.h>

#include "analyzers/regression/last_word.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/host.h"

namespace gapscope::check {
namespace {

constexpr size_t kBaselineRuns = 10;

std::string obstacle_to(const analyzers::Verdict& verdict, analyzers::Pairing pairing) {
  if (verdict.measures_disagree) {
    return "The sides' steps differ in number and in size, and the mean step gives the opposite "
           "answer. Say which counts with --per step or --per run, or mark the steps with "
           "gapscope.step().";
  }
  if (pairing == analyzers::Pairing::other_machine) {
    return verdict.has_counted() ? "Only counts were compared; --fail-on-counts lets them decide."
                                 : "Neither times nor counts can be compared.";
  }
  if (pairing == analyzers::Pairing::occasions && verdict.base_ns.size() < analyzers::kLeastRounds)
    return "The baseline holds too few runs; save it again with a longer --time-limit.";
  if (verdict.head_ns.size() < analyzers::kLeastRounds) {
    return fmt::format(
        "A decision takes at least {} timed runs; raise --time-limit, or run fewer steps.",
        analyzers::kLeastRounds);
  }
  if (pairing == analyzers::Pairing::occasions) {
    return "This machine is too noisy for a stored baseline; give the --base command, so that both "
           "sides run together.";
  }
  return "The time ended with the threshold still inside that range; raise --time-limit.";
}

void note_what_is_compared(const Rounds& rounds, analyzers::CheckResult& result) {
  const bool base_has_steps = rounds[kBase].survey.timing.steps > 0;
  const bool head_has_steps = rounds[kHead].survey.timing.steps > 0;
  result.counts_are_for_a_step = base_has_steps;
  if (!base_has_steps || !head_has_steps) {
    const char* sides = base_has_steps ? "the head" : "the base";
    result.notes.push_back(fmt::format(
        "No steps were found in {}, so the time includes start-up. gapscope.step() marks them.",
        base_has_steps == head_has_steps ? "either command" : sides));
  } else if (result.verdict.counts.empty()) {
    result.notes.emplace_back(
        "The sides' steps differ in number and in size, so their counts were not compared.");
  }
}

/// A large difference that does not count may still be news.
void note_what_is_left_out(const analyzers::Timing& base, const analyzers::Timing& head,
                           analyzers::CheckResult& result) {
  if (result.verdict.measure == analyzers::Measure::wall ||
      result.verdict.answer == analyzers::Answer::regression)
    return;
  if (std::max(base.steps, head.steps) > 2 * std::min(base.steps, head.steps)) {
    result.notes.push_back(fmt::format("The head made {} and the base {}, which does not count.",
                                       counted(std::llround(head.steps), "step"),
                                       with_commas(std::llround(base.steps))));
  }
  if (head.startup_ns > 2 * base.startup_ns + spool::kSecondNs) {
    result.notes.push_back(fmt::format(
        "The head's start-up took {} and the base's {}, which counts only with --per wall.",
        duration(head.startup_ns), duration(base.startup_ns)));
  }
  if (!base.other && head.other && (head.other->loop_steps > 0 || head.other->guessed_ns > 0)) {
    result.notes.emplace_back(
        "The baseline holds nothing of the loops before the main one; save it again.");
  }
}

/// A head that ends before its first step would pass for a fast one.
void require_steps(const analyzers::Survey& base, const analyzers::Survey& head) {
  if (head.has_crash && !base.has_crash && head.timing.steps < 0.8 * base.timing.steps) {
    throw InputError(fmt::format(
        "a process of the head command crashed or was killed after {}, while the base made {}; "
        "run the command alone to see why",
        counted(std::llround(head.timing.steps), "step"),
        with_commas(std::llround(base.timing.steps))));
  }
  if (base.timing.steps == 0 || head.timing.steps > 0) return;
  // A guess can fail on a head that does all the work. Without steps, its count is of the run.
  const double base_operators = base.operators() * base.timing.steps;
  if (base.steps_are_guessed && base_operators > 0 && 2 * head.operators() > base_operators) return;
  throw InputError(fmt::format(
      "the head command ended with no steps, while the base made {}; see that it does its work, "
      "and mark its steps with gapscope.step(); if it has none by design, compare with --per wall",
      with_commas(std::llround(base.timing.steps))));
}

/// So would one that ends after a few of the same steps.
void require_most_steps(const analyzers::Timing& base, const analyzers::Timing& head) {
  if (head.steps == 0 || 10 * head.steps >= base.steps || 5 * head.steady_ns >= base.steady_ns)
    return;
  const double pace = ratio(head.steady_ns, base.steady_ns) * base.steps / head.steps;
  if (pace > 3) return;  // larger steps, and still faster
  throw InputError(fmt::format(
      "the head command ended after {}, while the base made {}; see that it does its work; if it "
      "is meant to be so short, compare with --per step",
      counted(std::llround(head.steps), "step"), with_commas(std::llround(base.steps))));
}

/// Where the runs gave no answer and no more will come.
void have_last_word(const Rounds& rounds, analyzers::Pairing pairing, double machine_factor,
                    analyzers::CheckResult& result) {
  if (result.verdict.time_answer != analyzers::Answer::inconclusive) return;
  const analyzers::Measurements& base = rounds[kBase];
  const analyzers::Measurements& head = rounds[kHead];
  const analyzers::Tolerance tolerance{result.rules.threshold, machine_factor};
  std::optional<analyzers::Verdict> last;
  if (head.survey.timing.wall_ns > 0)
    last = analyzers::judge_few_runs(base, head, pairing, result.rules, tolerance);
  if (!last && rounds.unfinished_head())
    last = analyzers::judge_unfinished(base, head, *rounds.unfinished_head(), tolerance);
  if (!last) return;
  last->counts = std::move(result.verdict.counts);
  result.verdict = std::move(*last);
  result.obstacle.clear();
}

/// By which a program may be slower `here`, at a generous guess.
double machine_factor_of(const workloads::Machine& here, const workloads::Machine& there) {
  constexpr double kSlowerCore = 4;
  constexpr double kOtherGpus = 25;
  return kSlowerCore * std::max(1.0, ratio(there.cpus, here.cpus)) *
         (there.gpus.empty() || here.gpus == there.gpus ? 1 : kOtherGpus);
}

/// Surveys the sides that are not stored, and adds runs for as long as the verdict wants more.
analyzers::CheckResult decide(Rounds& rounds, analyzers::Pairing pairing,
                              const analyzers::CheckRules& rules, const Narrator& narrate,
                              double machine_factor = 1) {
  const int64_t start_ns = spool::now_ns();
  analyzers::CheckResult result{masked_command(rounds[kBase].command),
                                masked_command(rounds[kHead].command), rules};
  if (pairing != analyzers::Pairing::rounds)
    result.method = pairing == analyzers::Pairing::occasions ? analyzers::Method::stored_baseline
                                                             : analyzers::Method::counts_only;
  if (rules.measure == analyzers::Measure::wall) rounds.compare_wall_times();
  for (const Side side : {kBase, kHead}) {
    if (side == kBase && pairing != analyzers::Pairing::rounds) continue;
    const char* name = side == kBase ? "base" : "head";
    narrate(fmt::format("Counting what the {} does", name));
    if (rounds.survey(side)) continue;
    result.obstacle = fmt::format(
        "The {} command had not ended by the time limit; raise --time-limit, or run fewer steps.",
        name);
    have_last_word(rounds, pairing, machine_factor, result);
    result.elapsed_ns = spool::now_ns() - start_ns;
    return result;
  }
  if (rules.measure != analyzers::Measure::wall)
    require_steps(rounds[kBase].survey, rounds[kHead].survey);
  if (!rules.measure) require_most_steps(rounds[kBase].survey.timing, rounds[kHead].survey.timing);
  analyzers::Verdict& verdict = result.verdict;
  do {
    verdict = analyzers::judge(rounds[kBase], rounds[kHead], pairing, rules);
    const std::string so_far =
        verdict.slowdown ? fmt::format(", {:+.1f}% so far", 100 * verdict.slowdown->expected) : "";
    narrate(fmt::format("Timing round {}{}", verdict.head_ns.size() + 1, so_far));
  } while (verdict.wants_more_runs &&
           (pairing == analyzers::Pairing::rounds ? rounds.add_round() : rounds.add_run(kHead)));
  if (rounds.takes_turns()) result.method = analyzers::Method::taking_turns;
  if (verdict.time_answer == analyzers::Answer::inconclusive)
    result.obstacle = obstacle_to(verdict, pairing);
  have_last_word(rounds, pairing, machine_factor, result);
  result.notes = rounds.notes();
  note_what_is_compared(rounds, result);
  note_what_is_left_out(rounds[kBase].survey.timing, rounds[kHead].survey.timing, result);
  result.elapsed_ns = spool::now_ns() - start_ns;
  return result;
}

}  // namespace

analyzers::CheckResult compare_commands(const std::string& base, const std::string& head,
                                        bool may_take_turns, const analyzers::CheckRules& rules,
                                        const Workplace& workplace, const Narrator& narrate) {
  Rounds rounds(workplace, {base}, {head}, may_take_turns);
  return decide(rounds, analyzers::Pairing::rounds, rules, narrate);
}

analyzers::CheckResult compare_with_baseline(const Baseline& baseline, const std::string& head,
                                             const analyzers::CheckRules& rules,
                                             const Workplace& workplace, const Narrator& narrate) {
  const workloads::Machine here = workloads::this_machine();
  const workloads::Machine& there = baseline.machine;
  const bool is_from_here = here.host == there.host && here.cpu == there.cpu &&
                            here.cpus == there.cpus && here.gpus == there.gpus;
  Rounds rounds(workplace, baseline.measurements, {head}, false);
  analyzers::CheckResult result =
      is_from_here ? decide(rounds, analyzers::Pairing::occasions, rules, narrate)
                   : decide(rounds, analyzers::Pairing::other_machine, rules, narrate,
                            machine_factor_of(here, there));
  if (!is_from_here) {
    result.notes.insert(
        result.notes.begin(),
        fmt::format("The baseline is from another machine, so only counts and a gross "
                    "slowdown can be told: "
                    "{} ({}), and this is {} ({}).",
                    there.host, there.summary(), here.host, here.summary()));
  }
  return result;
}

Baseline measure_baseline(const std::string& command, const Workplace& workplace,
                          const Narrator& narrate) {
  Rounds rounds(workplace, {command}, {}, false);
  narrate("Counting what the base does");
  if (!rounds.survey(kBase)) {
    throw InputError(
        "the command had not ended by the time limit; raise --time-limit, or run fewer steps");
  }
  do {
    narrate(fmt::format("Timing run {} of {}", rounds[kBase].runs.size() + 1, kBaselineRuns));
  } while (rounds.add_run(kBase) && rounds[kBase].runs.size() < kBaselineRuns);
  return {workloads::this_machine(), rounds[kBase]};
}

}  // namespace gapscope::check
