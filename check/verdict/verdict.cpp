#include "check/verdict/verdict.h"

#include "base/numbers.h"
#include "check/verdict/blame.h"
#include "check/verdict/likeness.h"
#include "check/verdict/metric.h"

namespace gapscope::check {
namespace {

/// Beyond these, more runs seldom find a regression's line, or narrow the allowance for drift.
constexpr size_t kMostRunsForBlame = 12;
constexpr size_t kMostRunsAgainstStored = 12;
/// Two runs of one program seldom differ by 1.5 times, even on a noisy machine.
constexpr double kBeyondAllNoise = 2.5;

class Judge {
 public:
  Judge(const Measurements& base, const Measurements& head, Pairing pairing, double threshold)
      : base_(&base), head_(&head), pairing_(pairing), threshold_(threshold) {}

  [[nodiscard]] Verdict by(const Metric& metric) const {
    Verdict verdict = metric.blank_verdict();
    verdict.base_ns = metric.times_ns(*base_);
    verdict.head_ns = metric.times_ns(*head_);
    if (pairing_ == Pairing::other_machine) return verdict;
    const size_t runs = std::min(verdict.base_ns.size(), verdict.head_ns.size());
    verdict.typical = pairing_ == Pairing::rounds
                          ? experiment::trimmed_geometric_means(verdict.base_ns, verdict.head_ns)
                          : experiment::geometric_means(verdict.base_ns, verdict.head_ns);
    if (runs > 0) verdict.slowdown = slowdown_of(verdict);
    if (verdict.slowdown && runs >= kLeastRounds)
      verdict.time_answer = answer_to(*verdict.slowdown);
    if (runs > 0 && runs < kLeastRounds && is_beyond_all_noise(verdict, metric))
      verdict.time_answer = Answer::regression;
    const size_t new_runs = verdict.head_ns.size();
    if (verdict.time_answer == Answer::regression) {
      verdict.lines = lines_that_grew(metric.line_times(*base_), metric.line_times(*head_));
      verdict.phase = phase_that_grew(
          metric.phase_times(*base_), metric.phase_times(*head_),
          (verdict.typical.head_ns - verdict.typical.base_ns) * metric.times_in_a_run());
      const bool has_lines = std::ranges::any_of(
          verdict.lines, [](const LineGrowth& line) { return line.place.known(); });
      verdict.wants_more_runs =
          new_runs < kLeastRounds ||
          (has_lines && verdict.cause() == nullptr && new_runs < kMostRunsForBlame);
    } else if (verdict.time_answer == Answer::inconclusive) {
      const size_t most_runs = verdict.base_ns.size() < kLeastRounds ? 1 : kMostRunsAgainstStored;
      verdict.wants_more_runs = pairing_ == Pairing::rounds || new_runs < most_runs;
    }
    return verdict;
  }

 private:
  [[nodiscard]] Estimate slowdown_of(const Verdict& verdict) const {
    return pairing_ == Pairing::rounds
               ? experiment::paired_slowdown(verdict.base_ns, verdict.head_ns, kCheckConfidence)
               : experiment::unpaired_slowdown(verdict.base_ns, verdict.head_ns, kCheckConfidence);
  }

  /// The worst regressions leave the least time for rounds, and need the fewest.
  [[nodiscard]] bool is_beyond_all_noise(const Verdict& verdict, const Metric& metric) const {
    const auto counting_run_ns = [&](const Measurements& side) {
      return metric.time_ns(side, side.counting_run.timing);
    };
    const double factor = kBeyondAllNoise * (1 + threshold_);
    return ratio(counting_run_ns(*head_), counting_run_ns(*base_)) > factor &&
           ratio(std::ranges::min(verdict.head_ns), std::ranges::max(verdict.base_ns)) > factor;
  }

  /// Asking that the whole interval clear the threshold would leave every slowdown near it
  /// undecided for ever.
  [[nodiscard]] Answer answer_to(const Estimate& slowdown) const {
    if (slowdown.high < threshold_) return Answer::no_regression;
    const bool is_slower = slowdown.expected > threshold_ && slowdown.low > threshold_ / 2;
    return is_slower ? Answer::regression : Answer::inconclusive;
  }

  const Measurements* base_;
  const Measurements* head_;
  Pairing pairing_;
  double threshold_;
};

/// `by_run` is of all steps together, where the sides' steps may not be alike.
Verdict reconciled(Verdict by_run, const Verdict& by_step) {
  if (by_run.time_answer == Answer::regression) return by_run;
  if (by_step.time_answer == Answer::inconclusive) return by_step;
  if (by_run.time_answer == Answer::no_regression && by_step.time_answer == Answer::regression) {
    by_run.measures_disagree = true;
    by_run.time_answer = Answer::inconclusive;
  }
  return by_run;
}

/// Whether the verdict on all after the start-up has more to say than that on the main loop. Work
/// such as saving a model may scatter too much ever to be cleared, so it holds up a pass only while
/// it looks too slow.
bool outweighs(const Verdict& whole, const Verdict& main, double threshold) {
  if (!whole.slowdown || !main.slowdown) return false;
  const bool is_regression = whole.time_answer == Answer::regression;
  if (main.time_answer == Answer::regression)
    return is_regression && whole.slowdown->expected > main.slowdown->expected;
  return is_regression ||
         (main.time_answer == Answer::no_regression && whole.slowdown->expected > threshold);
}

Verdict judge_time(const Measurements& base, const Measurements& head, Pairing pairing,
                   const CheckRules& rules) {
  const Judge judge(base, head, pairing, rules.threshold);
  const std::vector<Metric> metrics = metrics_for(base, head, rules);
  Verdict verdict = judge.by(metrics.front());
  if (!rules.measure && verdict.measure == Measure::run && verdict.scope == Scope::main_loop)
    verdict = reconciled(std::move(verdict), judge.by({base, head, Measure::step}));
  if (metrics.size() == 1) return verdict;
  Verdict whole = judge.by(metrics.back());
  return outweighs(whole, verdict, rules.threshold) ? whole : verdict;
}

bool counts_are_comparable(const CountingRun& base, const CountingRun& head,
                           const CheckRules& rules) {
  if (has_another_main_loop(base.timing, head.timing)) return false;
  return rules.measure == Measure::step ||
         (!steps_may_be_unlike(base, head) && why_steps_differ(base, head).empty() &&
          !has_outdated_steps(base, head));
}

}  // namespace

Verdict judge(const Measurements& base, const Measurements& head, Pairing pairing,
              const CheckRules& rules) {
  if (!rules.measure && has_outdated_steps(base.counting_run, head.counting_run))
    return {.baseline_is_outdated = true};
  Verdict verdict = judge_time(base, head, pairing, rules);
  verdict.answer = verdict.time_answer;
  if (counts_are_comparable(base.counting_run, head.counting_run, rules))
    verdict.counts = count_changes(base.counting_run, head.counting_run);
  if (!rules.fail_on_counts || !verdict.has_counted()) return verdict;
  if (std::ranges::any_of(verdict.counts, &CountChange::has_grown)) {
    verdict.answer = Answer::regression;
  } else if (pairing == Pairing::other_machine) {
    verdict.answer = Answer::no_regression;
  }
  return verdict;
}

}  // namespace gapscope::check
