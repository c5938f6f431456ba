#include "check/check.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "check/verdict/likeness.h"
#include "check/verdict/memory_gate.h"
#include "check/verdict/out_of_time.h"
#include "experiment/experiment.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/host.h"

namespace gapscope::check {
namespace {

constexpr size_t kBaselineRuns = 10;

std::string explain_inconclusive(const Verdict& verdict, Pairing pairing) {
  if (verdict.baseline_is_outdated) {
    return "The baseline is from a release that found steps by other rules, and they do not match "
           "the head's. Save it again, or say what counts with --per run or --per wall.";
  }
  if (verdict.measures_disagree) {
    return "The sides' steps differ in number and in size, and the mean step gives the opposite "
           "answer. Say which counts with --per step or --per run, or mark the steps with "
           "gapscope.step().";
  }
  if (pairing == Pairing::other_machine) {
    return verdict.has_counted() ? "Only counts were compared; --fail-on-counts lets them decide."
                                 : "Neither times nor counts can be compared.";
  }
  if (pairing == Pairing::stored && verdict.base_ns.size() < kLeastRounds)
    return "The baseline holds too few runs; save it again with a longer --time-limit.";
  if (verdict.head_ns.size() < kLeastRounds) {
    return fmt::format(
        "A decision takes at least {} timed runs; raise --time-limit, or run fewer steps.",
        kLeastRounds);
  }
  if (pairing == Pairing::stored) {
    return "This machine is too noisy for a stored baseline; give the --base command, so that both "
           "sides run together.";
  }
  return "The time ended with the threshold still inside that range; raise --time-limit.";
}

void note_what_is_compared(const Runner& runner, CheckResult& result) {
  const bool base_has_steps = runner[kBase].counting_run.timing.steps > 0;
  const bool head_has_steps = runner[kHead].counting_run.timing.steps > 0;
  result.counts_are_for_a_step = base_has_steps;
  if (!base_has_steps || !head_has_steps) {
    const char* sides = base_has_steps ? "the head" : "the base";
    result.notes.push_back(fmt::format(
        "No steps were found in {}, so the time includes start-up. gapscope.step() marks them.",
        base_has_steps == head_has_steps ? "either command" : sides));
  } else if (result.verdict.counts.empty() && !result.verdict.baseline_is_outdated) {
    const CountingRun& base = runner[kBase].counting_run;
    const CountingRun& head = runner[kHead].counting_run;
    const std::string why = has_another_main_loop(base.timing, head.timing)
                                ? "the main loop is another one in the head"
                                : why_steps_differ(base, head);
    result.notes.push_back(
        why.empty()
            ? "The sides' steps differ in number and in size, so their counts were not compared."
            : fmt::format("Single steps and their counts were not compared, since {}.", why));
  }
}

/// A large difference that does not count may still be news.
void note_what_is_left_out(const Timing& base, const Timing& head, CheckResult& result) {
  if (result.verdict.measure == Measure::wall || result.verdict.answer == Answer::regression)
    return;
  if (result.verdict.ignores_number_of_steps &&
      std::max(base.steps, head.steps) > 2 * std::min(base.steps, head.steps)) {
    result.notes.push_back(fmt::format("The head made {} and the base {}, which does not count.",
                                       counted(std::llround(head.steps), "step"),
                                       with_commas(std::llround(base.steps))));
  }
  if (head.startup_ns > 2 * base.startup_ns + kSecondNs) {
    result.notes.push_back(fmt::format(
        "The head's start-up took {} and the base's {}, which counts only with --per wall.",
        duration(head.startup_ns), duration(base.startup_ns)));
  }
  if (!base.outside && head.outside &&
      (head.outside->loop_steps > 0 || head.outside->guessed_ns > 0)) {
    result.notes.emplace_back(
        "The baseline holds nothing of the loops before the main one; save it again.");
  }
}

/// A head that ends before its first step would pass for a fast one.
void require_steps(const CountingRun& base, const CountingRun& head) {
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
void require_most_steps(const Timing& base, const Timing& head) {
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
void judge_out_of_time(const Runner& runner, Pairing pairing, double machine_factor,
                       CheckResult& result) {
  if (result.verdict.time_answer != Answer::inconclusive) return;
  const Measurements& base = runner[kBase];
  const Measurements& head = runner[kHead];
  const Tolerance tolerance{result.rules.threshold, machine_factor};
  std::optional<Verdict> last;
  if (head.counting_run.timing.wall_ns > 0 && !result.verdict.baseline_is_outdated)
    last = judge_few_runs(base, head, pairing, result.rules, tolerance);
  if (!last && runner.unfinished_head())
    last = judge_unfinished(base, head, *runner.unfinished_head(), tolerance);
  if (!last) return;
  last->counts = std::move(result.verdict.counts);
  result.verdict = std::move(*last);
  result.why_inconclusive.clear();
}

/// Comes last, since the verdict on the time is made anew with each look.
void add_memory_verdict(const Runner& runner, Pairing pairing, CheckResult& result) {
  result.memory = judge_memory(runner[kBase], runner[kHead], result.rules.memory_threshold,
                               runner.unfinished_head());
  result.verdict.answer = with_memory(result.verdict.answer, result.memory, pairing);
  const bool has_ended = runner[kHead].counting_run.timing.wall_ns > 0;
  if (result.memory.answer && pairing == Pairing::other_machine && has_ended)
    result.why_inconclusive.clear();
}

/// By which a program may be slower `here`, at a generous guess.
double machine_factor_of(const experiment::Machine& here, const experiment::Machine& there) {
  constexpr double kSlowerCore = 4;
  constexpr double kOtherGpus = 25;
  return kSlowerCore * std::max(1.0, ratio(there.cpus, here.cpus)) *
         (there.gpus.empty() || here.gpus == there.gpus ? 1 : kOtherGpus);
}

/// Makes a counting run of each side that is not stored, and adds timed runs for as long as the
/// verdict wants more.
CheckResult decide(Runner& runner, Pairing pairing, const CheckRules& rules,
                   const ShowTask& show_task, double machine_factor = 1) {
  const int64_t start_ns = spool::now_ns();
  CheckResult result{masked_command(runner[kBase].command), masked_command(runner[kHead].command),
                     rules};
  if (pairing != Pairing::rounds)
    result.method = pairing == Pairing::stored ? Method::stored_baseline : Method::counts_only;
  if (rules.measure == Measure::wall) runner.compare_wall_times();
  for (const Side side : {kBase, kHead}) {
    const char* name = side == kBase ? "base" : "head";
    const bool is_stored = side == kBase && pairing != Pairing::rounds;
    if (!is_stored) show_task(fmt::format("Counting what the {} does", name));
    if (is_stored || runner.add_counting_run(side)) {
      if (rules.memory_threshold) require_peaks(runner[side].counting_run.timing, name);
      continue;
    }
    result.why_inconclusive = fmt::format(
        "The {} command had not ended by the time limit; raise --time-limit, or run fewer steps.",
        name);
    judge_out_of_time(runner, pairing, machine_factor, result);
    add_memory_verdict(runner, pairing, result);
    result.elapsed_ns = spool::now_ns() - start_ns;
    return result;
  }
  if (rules.measure != Measure::wall)
    require_steps(runner[kBase].counting_run, runner[kHead].counting_run);
  if (!rules.measure)
    require_most_steps(runner[kBase].counting_run.timing, runner[kHead].counting_run.timing);
  if (rules.memory_threshold)
    require_like_devices(runner[kBase].counting_run.timing, runner[kHead].counting_run.timing);
  Verdict& verdict = result.verdict;
  const auto is_decided = [&](int /*rounds*/) {
    verdict = judge(runner[kBase], runner[kHead], pairing, rules);
    const std::string so_far =
        verdict.slowdown ? fmt::format(", {:+.1f}% so far", 100 * verdict.slowdown->expected) : "";
    show_task(fmt::format("Timing round {}{}", verdict.head_ns.size() + 1, so_far));
    return !verdict.wants_more_runs &&
           !judge_memory(runner[kBase], runner[kHead], rules.memory_threshold).wants_more_runs;
  };
  experiment::run_rounds(kSides, is_decided, [&](const experiment::Round& round) {
    return pairing == Pairing::rounds ? runner.add_round(round) : runner.add_run(kHead);
  });
  if (runner.takes_turns()) result.method = Method::taking_turns;
  if (verdict.time_answer == Answer::inconclusive)
    result.why_inconclusive = explain_inconclusive(verdict, pairing);
  judge_out_of_time(runner, pairing, machine_factor, result);
  add_memory_verdict(runner, pairing, result);
  result.notes = runner.notes();
  note_what_is_compared(runner, result);
  note_what_is_left_out(runner[kBase].counting_run.timing, runner[kHead].counting_run.timing,
                        result);
  result.elapsed_ns = spool::now_ns() - start_ns;
  return result;
}

}  // namespace

CheckResult compare_commands(const std::string& base, const std::string& head, bool may_take_turns,
                             const CheckRules& rules, const RunSettings& settings,
                             const ShowTask& show_task) {
  Runner runner(settings, {base}, {head}, may_take_turns);
  return decide(runner, Pairing::rounds, rules, show_task);
}

CheckResult compare_with_baseline(const Baseline& baseline, const std::string& head,
                                  const CheckRules& rules, const RunSettings& settings,
                                  const ShowTask& show_task) {
  const experiment::Machine here = experiment::this_machine();
  const experiment::Machine& there = baseline.machine;
  const bool is_from_here = here.host == there.host && here.cpu == there.cpu &&
                            here.cpus == there.cpus && here.gpus == there.gpus;
  Runner runner(settings, baseline.measurements, {head}, false);
  CheckResult result = is_from_here ? decide(runner, Pairing::stored, rules, show_task)
                                    : decide(runner, Pairing::other_machine, rules, show_task,
                                             machine_factor_of(here, there));
  if (!is_from_here) {
    result.notes.insert(
        result.notes.begin(),
        fmt::format("The baseline is from another machine, so only counts{} and a gross "
                    "slowdown can be told: {} ({}), and this is {} ({}).",
                    result.memory.peaks.empty() ? "" : ", memory", there.host, there.summary(),
                    here.host, here.summary()));
  }
  return result;
}

Baseline measure_baseline(const std::string& command, const RunSettings& settings,
                          const ShowTask& show_task) {
  Runner runner(settings, {command}, {}, false);
  show_task("Counting what the base does");
  if (!runner.add_counting_run(kBase)) {
    throw InputError(
        "the command had not ended by the time limit; raise --time-limit, or run fewer steps");
  }
  do {
    show_task(fmt::format("Timing run {} of {}", runner[kBase].runs.size() + 1, kBaselineRuns));
  } while (runner.add_run(kBase) && runner[kBase].runs.size() < kBaselineRuns);
  return {experiment::this_machine(), runner[kBase]};
}

}  // namespace gapscope::check
