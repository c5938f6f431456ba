#include "analyzers/regression/verdict.h"

#include "analyzers/numbers.h"
#include "analyzers/regression/blame.h"
#include "analyzers/regression/intervals.h"

namespace gapscope {
namespace {

/// Beyond these, more runs seldom find a regression's line, or narrow the allowance for drift.
constexpr size_t kMostRunsForBlame = 12;
constexpr size_t kMostRunsAgainstStored = 12;
/// Two runs of one program seldom differ by 1.5 times, even on a noisy machine.
constexpr double kBeyondAllNoise = 2.5;

bool differ_by(double a, double b, double factor) {
  return std::max(a, b) > factor * std::min(a, b);
}

double operators_of(const Survey& survey) {
  const auto count = survey.counts.find(Counter::operators);
  return count == survey.counts.end() ? 0 : count->second.per_step;
}

/// As when an inner loop is taken for the step on one side only.
bool steps_may_be_unlike(const Survey& base, const Survey& head) {
  return (base.steps_are_guessed || head.steps_are_guessed) &&
         differ_by(base.timing.steps, head.timing.steps, 1.3) &&
         differ_by(operators_of(base), operators_of(head), 1.3);
}

class Judge {
 public:
  Judge(const Measurements& base, const Measurements& head, Pairing pairing, double threshold)
      : base_(&base), head_(&head), pairing_(pairing), threshold_(threshold) {
    const Timing& first = base.survey.timing;
    const Timing& second = head.survey.timing;
    steps_are_fixed_ = !first.steps_are_estimated && !second.steps_are_estimated &&
                       !differ_by(first.steps, second.steps, 1.01);
  }

  [[nodiscard]] Verdict by(Measure measure) const {
    Verdict verdict{.measure = measure,
                    .base_ns = times_ns(*base_, measure),
                    .head_ns = times_ns(*head_, measure)};
    if (pairing_ == Pairing::other_machine) return verdict;
    const size_t runs = std::min(verdict.base_ns.size(), verdict.head_ns.size());
    if (runs > 0) verdict.slowdown = slowdown_of(verdict);
    if (verdict.slowdown && runs >= kLeastRounds)
      verdict.time_answer = answer_to(*verdict.slowdown);
    if (runs > 0 && runs < kLeastRounds && is_glaring(verdict))
      verdict.time_answer = Answer::regression;
    const size_t new_runs = verdict.head_ns.size();
    if (verdict.time_answer == Answer::regression) {
      verdict.lines = lines_that_grew(line_times(*base_, measure), line_times(*head_, measure));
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
  /// A count that is estimated from windows scatters by a few percent. If both surveys ran the same
  /// number of steps, that number is no accident and is the better one.
  [[nodiscard]] double divisor_of(const Measurements& side, const Timing& run,
                                  Measure measure) const {
    if (measure != Measure::step) return 1;
    const double surveyed = side.survey.timing.steps;
    const bool is_surveyed =
        steps_are_fixed_ && run.steps_are_estimated && !differ_by(run.steps, surveyed, 1.15);
    return is_surveyed || !side.has_steps_of_survey(run) ? surveyed : run.steps;
  }

  [[nodiscard]] std::vector<int64_t> times_ns(const Measurements& side, Measure measure) const {
    std::vector<int64_t> times;
    times.reserve(side.runs.size());
    for (const Timing& run : side.runs) {
      const int64_t ns = measure == Measure::wall ? run.wall_ns : run.steady_ns;
      times.push_back(std::max<int64_t>(1, scaled(ns, 1 / divisor_of(side, run, measure))));
    }
    return times;
  }

  [[nodiscard]] std::vector<LineTimes> line_times(const Measurements& side, Measure measure) const {
    std::vector<LineTimes> runs;
    for (const Timing& run : side.runs) {
      const double factor = 1 / divisor_of(side, run, measure);
      LineTimes& lines = runs.emplace_back(run.lines);
      for (auto& [place, ledger] : lines) {
        for (const Category category : all_values<Category>())
          ledger[category] = scaled(ledger[category], factor);
      }
      // Start-up is not in the ledger, and its growth must not be laid on a line.
      if (measure == Measure::wall)
        lines[{}][Category::unattributed] += run.wall_ns - run.steady_ns;
    }
    return runs;
  }

  [[nodiscard]] Estimate slowdown_of(const Verdict& verdict) const {
    const auto logarithms = [](const std::vector<int64_t>& times) {
      std::vector<double> values(times.size());
      std::ranges::transform(times, values.begin(), [](int64_t ns) { return std::log(ns); });
      return values;
    };
    const std::vector<double> base = logarithms(verdict.base_ns);
    std::vector<double> head = logarithms(verdict.head_ns);
    Estimate estimate;
    if (pairing_ == Pairing::rounds) {
      head.resize(std::min(base.size(), head.size()));
      for (size_t round = 0; round < head.size(); ++round) head[round] -= base[round];
      estimate = trimmed_mean(std::move(head), kCheckConfidence);
    } else {
      estimate = difference_across_occasions(base, head, kCheckConfidence);
    }
    for (const auto level : kEstimateLevels) estimate.*level = std::expm1(estimate.*level);
    return estimate;
  }

  /// The worst regressions leave the least time for rounds, and need the fewest.
  [[nodiscard]] bool is_glaring(const Verdict& verdict) const {
    const auto surveyed_ns = [&](const Measurements& side) {
      const Timing& timing = side.survey.timing;
      if (verdict.measure == Measure::wall) return static_cast<double>(timing.wall_ns);
      return static_cast<double>(timing.steady_ns) /
             (verdict.measure == Measure::step ? timing.steps : 1);
    };
    const double factor = kBeyondAllNoise * (1 + threshold_);
    return surveyed_ns(*head_) > factor * surveyed_ns(*base_) &&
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
  bool steps_are_fixed_ = false;
};

Verdict judge_time(const Measurements& base, const Measurements& head, Pairing pairing,
                   const CheckRules& rules) {
  const Judge judge(base, head, pairing, rules.threshold);
  if (base.survey.timing.steps == 0 || head.survey.timing.steps == 0)
    return judge.by(Measure::wall);
  Verdict verdict = judge.by(rules.measure.value_or(Measure::step));
  if (rules.measure || !steps_may_be_unlike(base.survey, head.survey)) return verdict;
  Verdict by_run = judge.by(Measure::run);
  if (verdict.time_answer == Answer::inconclusive) return verdict;
  if (by_run.time_answer != Answer::inconclusive && by_run.time_answer != verdict.time_answer) {
    by_run.measures_disagree = true;
    by_run.time_answer = Answer::inconclusive;
    by_run.wants_more_runs = false;
    by_run.lines.clear();
  }
  return by_run;
}

}  // namespace

Verdict judge(const Measurements& base, const Measurements& head, Pairing pairing,
              const CheckRules& rules) {
  Verdict verdict = judge_time(base, head, pairing, rules);
  verdict.answer = verdict.time_answer;
  if (!steps_may_be_unlike(base.survey, head.survey) || rules.measure == Measure::step)
    verdict.counts = count_changes(base.survey, head.survey);
  if (!rules.fail_on_counts || !verdict.has_counted()) return verdict;
  if (std::ranges::any_of(verdict.counts, &CountChange::has_grown)) {
    verdict.answer = Answer::regression;
  } else if (pairing == Pairing::other_machine) {
    verdict.answer = Answer::no_regression;
  }
  return verdict;
}

}  // namespace gapscope
