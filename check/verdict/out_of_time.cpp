#include "check/verdict/out_of_time.h"

#include <limits>
#include <span>

#include "base/numbers.h"
#include "check/verdict/metric.h"
#include "experiment/statistics.h"

namespace gapscope::check {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
/// By these shares one run of a program seldom exceeds another, even on a noisy machine.
constexpr double kNoiseOfRunning = 0.75;
constexpr double kNoiseOfWaiting = 0.15;
/// One hiccup of the machine can add this much to any run.
constexpr int64_t kHiccupNs = 250 * kMillisecondNs;
/// The number of steps does not count, but a loop that never ends must not pass for a longer one.
constexpr double kRoomForMoreSteps = 4;
/// There is only this one look.
constexpr double kLastConfidence = 0.98;

/// How much longer `run` was kept waiting for a CPU than `reference` was, as a factor of its time.
double crowding_of(const Timing& run, const Timing& reference) {
  const auto own_share = [](const Timing& each) {
    return std::max(0.1, 1 - ratio(each.run_queue_ns, each.wall_ns));
  };
  return std::max(1.0, own_share(reference) / own_share(run));
}

/// The share by which noise may lengthen a time with these lines.
double noise_of(const LineTimes& lines, int64_t ns) {
  int64_t waiting_ns = 0;
  for (const auto& [place, ledger] : lines) waiting_ns += ledger[analyzers::Category::wait];
  return std::lerp(kNoiseOfRunning, kNoiseOfWaiting, std::min(1.0, ratio(waiting_ns, ns)));
}

const Timing& longest_of(const Measurements& side) {
  const Timing* longest = &side.counting_run.timing;
  for (const Timing& run : side.runs) {
    if (run.wall_ns > longest->wall_ns) longest = &run;
  }
  return *longest;
}

int64_t outside_ns_of(const Timing& run) {
  return run.outside ? run.outside->total_ns() : run.tail_ns();
}
int64_t after_start_up_ns(const Timing& run) { return run.steady_ns + outside_ns_of(run); }

/// Sets a run that was cut off against one that ended.
class Overrun {
 public:
  Overrun(const UnfinishedRun& cut, const Timing& reference, Tolerance tolerance)
      : cut_(&cut),
        run_(&cut.timing),
        reference_(&reference),
        limit_((1 + tolerance.threshold) * tolerance.machine_factor),
        noisy_limit_(limit_ * crowding_of(cut.timing, reference)) {}

  [[nodiscard]] bool as_a_whole() const {
    if (exceeds(run_->wall_ns, reference_->wall_ns, room(),
                noise_of(reference_->lines, reference_->wall_ns)))
      return true;
    // A slow machine does not explain a run that has stopped making steps.
    return stands_still() && run_->wall_ns > scaled(reference_->wall_ns, limit_) + kHiccupNs;
  }

  [[nodiscard]] bool after_start_up() const {
    if (run_->steps == 0 || reference_->steps == 0) return false;
    // Among few steps the warm-up cannot be told, and a guess may be of a loop of the set-up.
    const bool may_hold_start_up = cut_->steps_are_guessed || run_->steps < 30;
    const int64_t early_ns =
        may_hold_start_up ? std::max<int64_t>(0, reference_->startup_ns - run_->startup_ns) : 0;
    const int64_t reference_ns = after_start_up_ns(*reference_);
    return exceeds(after_start_up_ns(*run_) - early_ns, reference_ns, room(),
                   noise_of(reference_->lines, reference_ns));
  }

  /// Whether it has merely more steps to make.
  [[nodiscard]] bool keeps_pace() const {
    return reference_->steps > 0 && run_->steps > reference_->steps && !stands_still() &&
           ratio(run_->steady_ns, reference_->steady_ns) * reference_->steps / run_->steps <
               1.3 * noisy_limit_;
  }

 private:
  [[nodiscard]] bool exceeds(int64_t ns, int64_t reference_ns, double factor = 1,
                             double noise = kNoiseOfRunning) const {
    return ns > scaled(reference_ns, noisy_limit_ * factor * (1 + noise)) + kHiccupNs;
  }

  [[nodiscard]] double room() const { return keeps_pace() ? kRoomForMoreSteps : 1; }

  [[nodiscard]] bool stands_still() const {
    if (reference_->steps == 0) return false;
    if (run_->steps == 0)
      return exceeds(run_->wall_ns, reference_->wall_ns - after_start_up_ns(*reference_));
    const int64_t step_ns = scaled(reference_->steady_ns, 1 / reference_->steps);
    return exceeds(outside_ns_of(*run_), outside_ns_of(*reference_) + step_ns);
  }

  const UnfinishedRun* cut_;
  const Timing* run_;
  const Timing* reference_;
  double limit_;
  double noisy_limit_;
};

struct RunPair {
  int64_t base_ns = 0;
  int64_t head_ns = 0;
  double crowding = 1;
  double noise = kNoiseOfRunning;
};

/// The counting runs come first. Stored runs have no partners, so each new one gets the middle one.
std::vector<RunPair> pairs_of(const Measurements& base, const Measurements& head, Pairing pairing,
                              const Metric& metric) {
  std::vector<RunPair> pairs;
  const auto add = [&](const Timing& first, const Timing& second) {
    const int64_t base_ns = metric.time_ns(base, first);
    pairs.push_back({base_ns, metric.time_ns(head, second), crowding_of(second, first),
                     noise_of(first.lines, std::max(first.steady_ns,
                                                    scaled(base_ns, metric.times_in_a_run())))});
  };
  add(base.counting_run.timing, head.counting_run.timing);
  if (base.runs.empty()) return pairs;
  const std::vector<int64_t> stored_ns = metric.times_ns(base);
  const auto middle = std::ranges::find(stored_ns, quantile(stored_ns, 0.5)) - stored_ns.begin();
  for (size_t run = 0; run < head.runs.size(); ++run)
    add(base.runs[pairing == Pairing::rounds ? run : static_cast<size_t>(middle)], head.runs[run]);
  return pairs;
}

bool leave_no_doubt(std::span<const RunPair> pairs, Pairing pairing, Tolerance tolerance) {
  const double limit = (1 + tolerance.threshold) * tolerance.machine_factor;
  // The drift since a baseline was stored is the same for all runs, so more of them do not help.
  const double independent = pairing == Pairing::rounds ? static_cast<double>(pairs.size()) : 1;
  std::vector<double> logarithms;
  bool each_is_beyond_noise = true;
  for (const RunPair& pair : pairs) {
    const double factor = ratio(pair.head_ns, pair.base_ns) / pair.crowding;
    each_is_beyond_noise = each_is_beyond_noise && factor > limit * (1 + pair.noise / independent);
    logarithms.push_back(std::log(factor));
  }
  return each_is_beyond_noise ||
         (pairing == Pairing::rounds &&
          experiment::trimmed_mean(logarithms, kLastConfidence).low > std::log(limit));
}

Verdict regression_of(Verdict verdict, std::span<const RunPair> pairs) {
  verdict.answer = verdict.time_answer = Answer::regression;
  for (const RunPair& pair : pairs) {
    verdict.base_ns.push_back(pair.base_ns);
    verdict.head_ns.push_back(pair.head_ns);
  }
  verdict.typical = experiment::geometric_means(verdict.base_ns, verdict.head_ns);
  verdict.slowdown = {-kUnbounded, verdict.typical.head_ns / verdict.typical.base_ns - 1,
                      kUnbounded};
  return verdict;
}

}  // namespace

std::optional<Verdict> judge_unfinished(const Measurements& base, const Measurements& head,
                                        const UnfinishedRun& run, Tolerance tolerance) {
  const Timing& reference = longest_of(base);
  const Overrun overrun(run, reference, tolerance);
  if (!overrun.as_a_whole() && !overrun.after_start_up()) return {};
  // A head that has ended before may have a longer start-up or more steps, which do not count.
  if (const Timing& own = longest_of(head); own.wall_ns > 0) {
    const Overrun again(run, own, {tolerance.threshold});
    if (!again.as_a_whole() && !again.after_start_up()) return {};
  }
  Verdict verdict =
      overrun.as_a_whole()
          ? regression_of({.measure = Measure::wall}, {{{reference.wall_ns, run.timing.wall_ns}}})
          : regression_of({.measure = Measure::run, .scope = Scope::after_start_up},
                          {{{after_start_up_ns(reference), after_start_up_ns(run.timing)}}});
  verdict.slowdown->low = verdict.slowdown->expected;
  verdict.unfinished = {run.timing.steps, reference.steps, overrun.keeps_pace(), run.place};
  return verdict;
}

std::optional<Verdict> judge_few_runs(const Measurements& base, const Measurements& head,
                                      Pairing pairing, const CheckRules& rules,
                                      Tolerance tolerance) {
  for (const Metric& metric : metrics_for(base, head, rules)) {
    const std::vector<RunPair> all = pairs_of(base, head, pairing, metric);
    // A counting run may have met cold caches, so it cannot outvote several timed runs.
    const std::span<const RunPair> timed = std::span(all).subspan(1);
    const bool timed_suffice = timed.size() > 1 && leave_no_doubt(timed, pairing, tolerance);
    if (!timed_suffice && !leave_no_doubt(all, pairing, tolerance)) continue;
    Verdict verdict = regression_of(metric.blank_verdict(), timed.empty() ? all : timed);
    const double growth_ns = verdict.typical.head_ns - verdict.typical.base_ns;
    if (growth_ns * metric.times_in_a_run() * static_cast<double>(all.size()) < kHiccupNs) continue;
    verdict.is_of_counting_runs = timed.empty();
    verdict.lines = lines_that_grew(metric.line_times(base), metric.line_times(head));
    return verdict;
  }
  return {};
}

}  // namespace gapscope::check
