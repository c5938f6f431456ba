#include "analyzers/regression/yardstick.h"

#include <cmath>
#include <set>

#include "analyzers/diff/line_matching.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr double kUnlike = 1.3;
/// Less is no work to speak of, as a summary that is printed at the end.
constexpr int64_t kLeastOtherGrowthNs = 50 * kMillisecondNs;

bool differ_by(double a, double b, double factor) {
  return std::max(a, b) > factor * std::min(a, b);
}

void add_scaled(LineTimes& sums, const LineTimes& lines, double factor) {
  for (const auto& [place, ledger] : lines) {
    for (const Category category : all_values<Category>())
      sums[place][category] += scaled(ledger[category], factor);
  }
}

/// Its survey, if it has no others.
std::vector<const Timing*> runs_of(const Measurements& side) {
  std::vector<const Timing*> runs;
  runs.reserve(side.runs.size());
  for (const Timing& run : side.runs) runs.push_back(&run);
  if (runs.empty()) runs.push_back(&side.survey.timing);
  return runs;
}

std::vector<SourceLocation> places_of(const Timing& run) {
  std::set<SourceLocation> places;
  for (const auto& [place, ledger] : run.lines) places.insert(place);
  if (run.other) {
    for (const auto& [place, ledger] : run.other->lines) places.insert(place);
  }
  return {places.begin(), places.end()};
}

/// Whether most of the main loop of `model` lies outside that of `run`.
bool has_another_main_loop(const Timing& model, const Timing& run) {
  if (!run.other || run.other->lines.empty() || run.steps == 0) return false;
  int64_t inside_ns = 0;
  int64_t outside_ns = 0;
  for (const auto& [in_model, in_run] : match_lines(places_of(model), places_of(run))) {
    const auto line = model.lines.find(in_model);
    if (line != model.lines.end() && in_model.known())
      (run.lines.contains(in_run) ? inside_ns : outside_ns) += line->second.total_ns();
  }
  return outside_ns > inside_ns && 4 * outside_ns > model.steady_ns;
}

/// Whether the base's main loop is a lesser one in some run.
bool main_loops_differ(const Measurements& base, const Measurements& head) {
  const Timing& model = head.runs.empty() ? base.survey.timing : *runs_of(base).front();
  const auto differs = [&](const Timing* run) { return has_another_main_loop(model, *run); };
  return std::ranges::any_of(runs_of(base), differs) || std::ranges::any_of(runs_of(head), differs);
}

/// That of its survey, unless both sides have timed runs.
int64_t usual_ns(const Measurements& side, const Measurements& other, const Yardstick& yardstick) {
  return side.runs.empty() || other.runs.empty() ? yardstick.time_ns(side, side.survey.timing)
                                                 : median(yardstick.times_ns(side));
}

int64_t growth_ns(const Measurements& base, const Measurements& head, const Yardstick& yardstick) {
  return usual_ns(head, base, yardstick) - usual_ns(base, head, yardstick);
}

bool has_guessed_loop(const Timing* run) { return run->other && run->other->guessed_ns > 0; }

/// A guessed loop that is missed in the base passes for start-up. The head then seems to have
/// grown, though its wall time has not.
bool may_have_missed_a_loop(const Measurements& base, const Measurements& head,
                            const Yardstick& whole) {
  const int64_t whole_ns = growth_ns(base, head, whole);
  return base.survey.steps_are_guessed && whole_ns > 0 &&
         !std::ranges::all_of(runs_of(base), has_guessed_loop) &&
         2 * growth_ns(base, head, {base, head, Measure::wall}) < whole_ns;
}

/// Also if the head has more and far shorter steps, as when a batch has become a loop.
bool mean_steps_may_mislead(const Measurements& base, const Measurements& head) {
  if (steps_may_be_unlike(base.survey, head.survey)) return true;
  const Yardstick step(base, head, Measure::step);
  return (base.survey.steps_are_guessed || head.survey.steps_are_guessed) &&
         head.survey.timing.steps > kUnlike * base.survey.timing.steps &&
         ratio(usual_ns(base, head, step), usual_ns(head, base, step)) > 1.5;
}

/// Several loops may share one mean step. This weighs each as `model` does, so that their numbers
/// of steps do not count.
double factor_for_mix(const Timing& model, const Timing& run) {
  if (!model.other || !run.other || run.other->parts.empty() ||
      model.other->parts.size() != run.other->parts.size())
    return 1;
  double weighed_ns = 0;
  double models_steps = 0;
  double own_ns = 0;
  double own_steps = 0;
  for (size_t i = 0; i < run.other->parts.size(); ++i) {
    const MarkedLoop& own = run.other->parts[i];
    const double steps = model.other->parts[i].steps;
    weighed_ns += static_cast<double>(own.ns) * steps / own.steps;
    models_steps += steps;
    own_ns += static_cast<double>(own.ns);
    own_steps += own.steps;
  }
  const double factor = weighed_ns / models_steps / (own_ns / own_steps);
  return std::isnormal(factor) ? factor : 1;
}

}  // namespace

Yardstick::Yardstick(const Measurements& base, const Measurements& head, Measure measure,
                     Scope scope)
    : base_(&base),
      measure_(measure),
      scope_(scope),
      steps_are_fixed_(!base.survey.timing.steps_are_estimated &&
                       !head.survey.timing.steps_are_estimated &&
                       !differ_by(base.survey.timing.steps, head.survey.timing.steps, 1.01)) {}

/// A count that is estimated from windows scatters by a few percent. If both surveys ran the same
/// number of steps, that number is no accident and is the better one.
double Yardstick::steps_of(const Measurements& side, const Timing& run) const {
  const double surveyed = side.survey.timing.steps;
  const bool is_surveyed =
      steps_are_fixed_ && run.steps_are_estimated && !differ_by(run.steps, surveyed, 1.15);
  return is_surveyed || !side.has_steps_of_survey(run) ? surveyed : run.steps;
}

double Yardstick::main_factor(const Measurements& side, const Timing& run) const {
  if (measure_ != Measure::step) return 1;
  return (scope_ == Scope::main_loop ? 1 : base_->survey.timing.steps) / steps_of(side, run) *
         factor_for_mix(base_->survey.timing, run);
}

int64_t Yardstick::other_ns(const Measurements& side, const Timing& run) const {
  if (scope_ == Scope::main_loop) return 0;
  const Timing& model = base_->survey.timing;
  // Of a baseline that lacks it, only so much is known; the head is measured alike.
  const OtherWork tail{.rest_ns = run.tail_ns()};
  const OtherWork& other = model.other && run.other ? *run.other : tail;
  if (measure_ != Measure::step) return other.total_ns();
  const double base_steps = model.other ? model.other->loop_steps : 0;
  const double loops = base_steps > 0 && other.loop_steps > 0 ? base_steps / other.loop_steps : 1;
  // Work without steps of its own may or may not grow with the main loop's, so the head gets the
  // benefit of the doubt.
  const double steps = side.survey.timing.steps;
  const double rest = steps > kUnlike * model.steps ? model.steps / steps : 1;
  return scaled(other.loops_ns, loops * factor_for_mix(model, run)) +
         scaled(other.guessed_ns + other.rest_ns, rest);
}

int64_t Yardstick::time_ns(const Measurements& side, const Timing& run) const {
  const int64_t ns = measure_ == Measure::wall ? run.wall_ns : run.steady_ns;
  return std::max<int64_t>(1, scaled(ns, main_factor(side, run)) + other_ns(side, run));
}

std::vector<int64_t> Yardstick::times_ns(const Measurements& side) const {
  std::vector<int64_t> times;
  times.reserve(side.runs.size());
  for (const Timing& run : side.runs) times.push_back(time_ns(side, run));
  return times;
}

std::vector<LineTimes> Yardstick::line_times(const Measurements& side) const {
  // Each line outside the main loop would seem new.
  if (scope_ == Scope::after_start_up && !base_->survey.timing.other) return {};
  std::vector<LineTimes> runs;
  for (const Timing& run : side.runs) {
    // The lines are not known by loop, so one with more steps would be blamed.
    if (measure_ == Measure::step &&
        differ_by(factor_for_mix(base_->survey.timing, run), 1, kUnlike))
      return {};
    LineTimes& lines = runs.emplace_back();
    add_scaled(lines, run.lines, main_factor(side, run));
    if (scope_ == Scope::after_start_up && run.other)
      add_scaled(lines, run.other->lines, ratio(other_ns(side, run), run.other->total_ns()));
    // Start-up is not in the ledger, and its growth must not be laid on a line.
    if (measure_ == Measure::wall) lines[{}][Category::unattributed] += run.wall_ns - run.steady_ns;
  }
  return runs;
}

double Yardstick::times_in_a_run() const {
  return measure_ == Measure::step && scope_ == Scope::main_loop ? base_->survey.timing.steps : 1;
}

Verdict Yardstick::blank_verdict() const {
  return {.measure = scope_ == Scope::main_loop ? measure_ : Measure::run, .scope = scope_};
}

bool steps_may_be_unlike(const Survey& base, const Survey& head) {
  return (base.steps_are_guessed || head.steps_are_guessed) &&
         differ_by(base.timing.steps, head.timing.steps, kUnlike) &&
         differ_by(base.operators(), head.operators(), kUnlike);
}

std::vector<Yardstick> yardsticks_for(const Measurements& base, const Measurements& head,
                                      const CheckRules& rules) {
  if (rules.measure == Measure::wall || base.survey.timing.steps == 0 ||
      head.survey.timing.steps == 0) {
    return {{base, head, Measure::wall}};
  }
  if (main_loops_differ(base, head)) {
    const Yardstick whole(base, head, Measure::run, Scope::after_start_up);
    return {may_have_missed_a_loop(base, head, whole) ? Yardstick(base, head, Measure::wall)
                                                      : whole};
  }
  const Measure measure =
      rules.measure.value_or(mean_steps_may_mislead(base, head) ? Measure::run : Measure::step);
  const Yardstick main(base, head, measure);
  const Yardstick whole(base, head, measure, Scope::after_start_up);
  const auto grown_ns = [&](const Yardstick& yardstick) {
    return scaled(growth_ns(base, head, yardstick), yardstick.times_in_a_run());
  };
  // A second look at what is nearly the main loop alone would only add false alarms.
  const bool other_work_grew = head.survey.timing.other &&
                               grown_ns(whole) - grown_ns(main) > kLeastOtherGrowthNs &&
                               !(std::ranges::any_of(runs_of(head), has_guessed_loop) &&
                                 may_have_missed_a_loop(base, head, whole));
  return other_work_grew ? std::vector{main, whole} : std::vector{main};
}

}  // namespace gapscope::analyzers
