#include "check/verdict/metric.h"

#include <cmath>

#include "analyzers/results/phases.h"
#include "base/numbers.h"
#include "check/verdict/likeness.h"

namespace gapscope::check {
namespace {

using analyzers::Category;

/// Less is no work to speak of, as a summary that is printed at the end.
constexpr int64_t kLeastGrowthOutsideNs = 50 * kMillisecondNs;

void add_scaled(LineTimes& sums, const LineTimes& lines, double factor) {
  for (const auto& [place, ledger] : lines) {
    for (const Category category : all_values<Category>())
      sums[place][category] += scaled(ledger[category], factor);
  }
}

/// Its counting run, if it has no others.
std::vector<const Timing*> runs_of(const Measurements& side) {
  std::vector<const Timing*> runs;
  runs.reserve(side.runs.size());
  for (const Timing& run : side.runs) runs.push_back(&run);
  if (runs.empty()) runs.push_back(&side.counting_run.timing);
  return runs;
}

/// Whether the base's main loop is a lesser one in some run.
bool main_loops_differ(const Measurements& base, const Measurements& head) {
  const Timing& reference = head.runs.empty() ? base.counting_run.timing : *runs_of(base).front();
  const auto differs = [&](const Timing* run) { return has_another_main_loop(reference, *run); };
  return std::ranges::any_of(runs_of(base), differs) || std::ranges::any_of(runs_of(head), differs);
}

/// That of its counting run, unless both sides have timed runs.
int64_t usual_ns(const Measurements& side, const Measurements& other, const Metric& metric) {
  return side.runs.empty() || other.runs.empty() ? metric.time_ns(side, side.counting_run.timing)
                                                 : median(metric.times_ns(side));
}

int64_t growth_ns(const Measurements& base, const Measurements& head, const Metric& metric) {
  return usual_ns(head, base, metric) - usual_ns(base, head, metric);
}

bool has_guessed_loop(const Timing* run) { return run->outside && run->outside->guessed_ns > 0; }

/// A guessed loop that is missed in the base passes for start-up. The head then seems to have
/// grown, though its wall time has not.
bool may_have_missed_a_loop(const Measurements& base, const Measurements& head,
                            const Metric& whole) {
  const int64_t whole_ns = growth_ns(base, head, whole);
  return base.counting_run.steps_are_inferred() && whole_ns > 0 &&
         !std::ranges::all_of(runs_of(base), has_guessed_loop) &&
         2 * growth_ns(base, head, {base, head, Measure::wall}) < whole_ns;
}

/// Also if the head has more and far shorter steps, as when a batch has become a loop, or fewer and
/// far longer compiled calls, as when a loop has moved into one.
bool mean_steps_may_mislead(const Measurements& base, const Measurements& head) {
  if (steps_may_be_unlike(base.counting_run, head.counting_run)) return true;
  const Metric step(base, head, Measure::step);
  if (head.counting_run.has_steps_from(analyzers::StepSource::training_call) &&
      base.counting_run.timing.steps > kUnlike * head.counting_run.timing.steps &&
      ratio(usual_ns(head, base, step), usual_ns(base, head, step)) > 1.5)
    return true;
  return (base.counting_run.steps_are_inferred() || head.counting_run.steps_are_inferred()) &&
         head.counting_run.timing.steps > kUnlike * base.counting_run.timing.steps &&
         ratio(usual_ns(base, head, step), usual_ns(head, base, step)) > 1.5;
}

/// Several loops may share one mean step. This weighs each as `reference` does, so that their
/// numbers of steps do not count.
double factor_for_mix(const Timing& reference, const Timing& run) {
  if (!reference.outside || !run.outside || run.outside->parts.empty() ||
      reference.outside->parts.size() != run.outside->parts.size())
    return 1;
  double weighed_ns = 0;
  double reference_steps = 0;
  double own_ns = 0;
  double own_steps = 0;
  for (size_t i = 0; i < run.outside->parts.size(); ++i) {
    const MarkedLoop& own = run.outside->parts[i];
    const double steps = reference.outside->parts[i].steps;
    weighed_ns += static_cast<double>(own.ns) * steps / own.steps;
    reference_steps += steps;
    own_ns += static_cast<double>(own.ns);
    own_steps += own.steps;
  }
  const double factor = weighed_ns / reference_steps / (own_ns / own_steps);
  return std::isnormal(factor) ? factor : 1;
}

}  // namespace

Metric::Metric(const Measurements& base, const Measurements& head, Measure measure, Scope scope)
    : base_(&base),
      measure_(measure),
      scope_(scope),
      steps_are_fixed_(
          !base.counting_run.timing.steps_are_estimated &&
          !head.counting_run.timing.steps_are_estimated &&
          !differ_by(base.counting_run.timing.steps, head.counting_run.timing.steps, 1.01)) {}

Metric Metric::across_loops(const Measurements& base, const Measurements& head) {
  Metric metric(base, head, Measure::step, Scope::after_start_up);
  metric.loops_may_cross_ = true;
  return metric;
}

Metric Metric::of_unlike_steps(const Measurements& base, const Measurements& head) {
  Metric metric(base, head, Measure::run, Scope::after_start_up);
  metric.counts_warm_up_ = true;
  return metric;
}

bool Metric::is_crossed(const Timing& run) const {
  return loops_may_cross_ && has_another_main_loop(base_->counting_run.timing, run);
}

/// A count that is estimated from windows scatters by a few percent. If both counting runs ran the
/// same number of steps, that number is no accident and is the better one.
double Metric::steps_of(const Measurements& side, const Timing& run) const {
  const double counted_steps = side.counting_run.timing.steps;
  const bool takes_counted =
      steps_are_fixed_ && run.steps_are_estimated && !differ_by(run.steps, counted_steps, 1.15);
  return takes_counted || !side.has_steps_of_counting_run(run) ? counted_steps : run.steps;
}

double Metric::main_factor(const Measurements& side, const Timing& run) const {
  if (counts_warm_up_ && run.steps > 0) return 1 + run.warm_up_steps / run.steps;
  if (measure_ != Measure::step) return 1;
  if (const auto& outside = base_->counting_run.timing.outside; loops_may_cross_ && outside) {
    // The counting run of `side` may have another main loop, so its steps cannot stand in.
    const double steps = is_crossed(run) ? outside->loop_steps : base_->counting_run.timing.steps;
    return run.steps > 0 ? steps / run.steps : 1;
  }
  return (scope_ == Scope::main_loop ? 1 : base_->counting_run.timing.steps) / steps_of(side, run) *
         factor_for_mix(base_->counting_run.timing, run);
}

int64_t Metric::outside_ns(const Measurements& side, const Timing& run) const {
  if (scope_ == Scope::main_loop) return 0;
  const Timing& reference = base_->counting_run.timing;
  // Of a baseline that lacks it, only so much is known; the head is measured alike.
  const OutsideMainLoop tail{.rest_ns = run.tail_ns()};
  const OutsideMainLoop& outside = reference.outside && run.outside ? *run.outside : tail;
  if (measure_ != Measure::step) return outside.total_ns();
  const double other_steps = reference.outside ? reference.outside->loop_steps : 0;
  const double base_steps = is_crossed(run) ? reference.steps : other_steps;
  const double loops =
      base_steps > 0 && outside.loop_steps > 0 ? base_steps / outside.loop_steps : 1;
  if (loops_may_cross_)
    return scaled(outside.loops_ns, loops) + outside.guessed_ns + outside.rest_ns;
  // Work without steps of its own may or may not grow with the main loop's, so the head gets the
  // benefit of the doubt.
  const double steps = side.counting_run.timing.steps;
  const double rest = steps > kUnlike * reference.steps ? reference.steps / steps : 1;
  return scaled(outside.loops_ns, loops * factor_for_mix(reference, run)) +
         scaled(outside.guessed_ns + outside.rest_ns, rest);
}

int64_t Metric::time_ns(const Measurements& side, const Timing& run) const {
  const int64_t ns = measure_ == Measure::wall ? run.wall_ns : run.steady_ns;
  return std::max<int64_t>(1, scaled(ns, main_factor(side, run)) + outside_ns(side, run));
}

std::vector<int64_t> Metric::times_ns(const Measurements& side) const {
  std::vector<int64_t> times;
  times.reserve(side.runs.size());
  for (const Timing& run : side.runs) times.push_back(time_ns(side, run));
  return times;
}

std::vector<LineTimes> Metric::line_times(const Measurements& side) const {
  // Each line outside the main loop would seem new.
  if (scope_ == Scope::after_start_up && !base_->counting_run.timing.outside) return {};
  std::vector<LineTimes> runs;
  for (const Timing& run : side.runs) {
    // The lines are not known by loop, so one with more steps would be blamed.
    if (measure_ == Measure::step &&
        differ_by(factor_for_mix(base_->counting_run.timing, run), 1, kUnlike))
      return {};
    LineTimes& lines = runs.emplace_back();
    add_scaled(lines, run.lines, main_factor(side, run));
    if (scope_ == Scope::after_start_up && run.outside)
      add_scaled(lines, run.outside->lines, ratio(outside_ns(side, run), run.outside->total_ns()));
    // Start-up is not in the ledger, and its growth must not be laid on a line.
    if (measure_ == Measure::wall) lines[{}][Category::unattributed] += run.wall_ns - run.steady_ns;
  }
  return runs;
}

std::vector<PhaseTimes> Metric::phase_times(const Measurements& side) const {
  const Timing& reference = base_->counting_run.timing;
  const Timing& own = side.counting_run.timing;
  const auto other_steps = [](const Timing& run) {
    return run.outside ? run.outside->loop_steps : 0;
  };
  if (measure_ == Measure::step && (differ_by(reference.steps, own.steps, 1.05) ||
                                    differ_by(other_steps(reference), other_steps(own), 1.05)))
    return {};
  std::vector<PhaseTimes> runs;
  for (const Timing& run : side.runs) {
    if (run.phases.empty()) return {};
    PhaseTimes& phases = runs.emplace_back(run.phases);
    if (measure_ == Measure::wall) continue;
    for (const std::string_view uncounted : {analyzers::kSetupPhase, analyzers::kIdlePhase})
      phases.erase(std::string(uncounted));
  }
  return runs;
}

double Metric::times_in_a_run() const {
  return measure_ == Measure::step && scope_ == Scope::main_loop ? base_->counting_run.timing.steps
                                                                 : 1;
}

Verdict Metric::blank_verdict() const {
  return {.measure = scope_ == Scope::main_loop ? measure_ : Measure::run,
          .scope = scope_,
          .ignores_number_of_steps = measure_ == Measure::step};
}

std::vector<Metric> metrics_for(const Measurements& base, const Measurements& head,
                                const CheckRules& rules) {
  if (rules.measure == Measure::wall || base.counting_run.timing.steps == 0 ||
      head.counting_run.timing.steps == 0) {
    return {{base, head, Measure::wall}};
  }
  const bool loops_differ = main_loops_differ(base, head);
  // The longest loop is the main one, so more steps alone can make it another.
  if (loops_differ && rules.measure != Measure::run &&
      have_the_same_loops(base.counting_run, head.counting_run))
    return {Metric::across_loops(base, head)};
  if (loops_differ ||
      (!rules.measure && !why_steps_differ(base.counting_run, head.counting_run).empty())) {
    const Metric whole = loops_differ ? Metric(base, head, Measure::run, Scope::after_start_up)
                                      : Metric::of_unlike_steps(base, head);
    return {may_have_missed_a_loop(base, head, whole) ? Metric(base, head, Measure::wall) : whole};
  }
  const Measure measure =
      rules.measure.value_or(mean_steps_may_mislead(base, head) ? Measure::run : Measure::step);
  const Metric main(base, head, measure);
  const Metric whole(base, head, measure, Scope::after_start_up);
  const auto grown_ns = [&](const Metric& metric) {
    return scaled(growth_ns(base, head, metric), metric.times_in_a_run());
  };
  // A second look at what is nearly the main loop alone would only add false alarms.
  const bool outside_grew = head.counting_run.timing.outside &&
                            grown_ns(whole) - grown_ns(main) > kLeastGrowthOutsideNs &&
                            !(std::ranges::any_of(runs_of(head), has_guessed_loop) &&
                              may_have_missed_a_loop(base, head, whole));
  return outside_grew ? std::vector{main, whole} : std::vector{main};
}

}  // namespace gapscope::check
