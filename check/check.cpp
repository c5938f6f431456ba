#include "check/check.h"

#include "analyzers/render/sentence.h"
#include "trace/spool/host.h"

namespace gapscope::checking {
namespace {

constexpr size_t kBaselineRuns = 10;

std::string obstacle_to(const Verdict& verdict, Pairing pairing) {
  if (verdict.measures_disagree) {
    return "The sides' steps differ in number and in size, and the mean step gives the opposite "
           "answer. Say which counts with --per step or --per run, or mark the steps with "
           "gapscope.step().";
  }
  if (pairing == Pairing::other_machine) {
    return verdict.has_counted() ? "Only counts were compared; --fail-on-counts lets them decide."
                                 : "Neither times nor counts can be compared.";
  }
  if (pairing == Pairing::occasions && verdict.base_ns.size() < kLeastRounds)
    return "The baseline holds too few runs; save it again with a longer --time-limit.";
  if (verdict.head_ns.size() < kLeastRounds) {
    return sentence(
        "A decision takes at least {} timed runs; raise --time-limit, or run fewer steps.",
        kLeastRounds);
  }
  if (pairing == Pairing::occasions) {
    return "This machine is too noisy for a stored baseline; give the --base command, so that both "
           "sides run together.";
  }
  return "The time ended with the threshold still inside that range; raise --time-limit.";
}

void note_what_is_compared(const Rounds& rounds, CheckResult& result) {
  const bool base_has_steps = rounds[kBase].survey.timing.steps > 0;
  const bool head_has_steps = rounds[kHead].survey.timing.steps > 0;
  if (!base_has_steps || !head_has_steps) {
    const char* sides = base_has_steps ? "the head" : "the base";
    result.notes.push_back(sentence(
        "No steps were found in {}, so the time includes start-up. gapscope.step() marks them.",
        base_has_steps == head_has_steps ? "either command" : sides));
  } else if (result.verdict.counts.empty()) {
    result.notes.emplace_back(
        "The sides' steps differ in number and in size, so their counts were not compared.");
  }
}

/// Surveys the sides that are not stored, and adds runs for as long as the verdict wants more.
CheckResult decide(Rounds& rounds, Pairing pairing, const CheckRules& rules,
                   const Narrator& narrate) {
  const int64_t start_ns = spool::now_ns();
  CheckResult result{rounds[kBase].command, rounds[kHead].command, rules};
  if (pairing != Pairing::rounds)
    result.method = pairing == Pairing::occasions ? Method::stored_baseline : Method::counts_only;
  for (const Side side : {kBase, kHead}) {
    if (side == kBase && pairing != Pairing::rounds) continue;
    const char* name = side == kBase ? "base" : "head";
    narrate(sentence("Counting what the {} does", name));
    if (rounds.survey(side)) continue;
    result.obstacle = sentence(
        "The {} command had not ended by the time limit; raise --time-limit, or run fewer steps.",
        name);
    result.elapsed_ns = spool::now_ns() - start_ns;
    return result;
  }
  Verdict& verdict = result.verdict;
  do {
    verdict = judge(rounds[kBase], rounds[kHead], pairing, rules);
    const std::string so_far =
        verdict.slowdown ? sentence(", {:+.1f}% so far", 100 * verdict.slowdown->expected) : "";
    narrate(sentence("Timing round {}{}", verdict.head_ns.size() + 1, so_far));
  } while (verdict.wants_more_runs &&
           (pairing == Pairing::rounds ? rounds.add_round() : rounds.add_run(kHead)));
  if (rounds.takes_turns()) result.method = Method::taking_turns;
  if (verdict.time_answer == Answer::inconclusive) result.obstacle = obstacle_to(verdict, pairing);
  result.notes = rounds.notes();
  note_what_is_compared(rounds, result);
  result.elapsed_ns = spool::now_ns() - start_ns;
  return result;
}

}  // namespace

CheckResult compare_commands(const std::string& base, const std::string& head, bool may_take_turns,
                             const CheckRules& rules, const Workplace& workplace,
                             const Narrator& narrate) {
  Rounds rounds(workplace, {base}, {head}, may_take_turns);
  return decide(rounds, Pairing::rounds, rules, narrate);
}

CheckResult compare_with_baseline(const Baseline& baseline, const std::string& head,
                                  const CheckRules& rules, const Workplace& workplace,
                                  const Narrator& narrate) {
  const harness::Machine here = harness::this_machine();
  const harness::Machine& there = baseline.machine;
  const bool is_from_here = here.host == there.host && here.cpu == there.cpu &&
                            here.cpus == there.cpus && here.gpus == there.gpus;
  Rounds rounds(workplace, baseline.measurements, {head}, false);
  CheckResult result =
      decide(rounds, is_from_here ? Pairing::occasions : Pairing::other_machine, rules, narrate);
  if (!is_from_here) {
    result.notes.insert(
        result.notes.begin(),
        sentence("The baseline is from another machine, so it is compared by counts only: {} ({}), "
                 "and this is {} ({}).",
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
    narrate(sentence("Timing run {} of {}", rounds[kBase].runs.size() + 1, kBaselineRuns));
  } while (rounds.add_run(kBase) && rounds[kBase].runs.size() < kBaselineRuns);
  return {harness::this_machine(), rounds[kBase]};
}

}  // namespace gapscope::checking
