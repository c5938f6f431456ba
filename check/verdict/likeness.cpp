#include "check/verdict/likeness.h"

#include <fmt/format.h>

#include <set>

#include "analyzers/diff/line_matching.h"
#include "analyzers/diff/unlike_steps.h"
#include "analyzers/results/phases.h"

namespace gapscope::check {
namespace {

using analyzers::StepSource;

std::vector<analyzers::SourceLocation> places_of(const Timing& run) {
  std::set<analyzers::SourceLocation> places;
  for (const auto& [place, ledger] : run.lines) places.insert(place);
  if (run.outside) {
    for (const auto& [place, ledger] : run.outside->lines) places.insert(place);
  }
  return {places.begin(), places.end()};
}

double other_operators(const CountingRun& run) {
  const auto count = run.other_counts.find(Counter::operators);
  return count == run.other_counts.end() ? 0 : count->second.per_step;
}

bool differ_in_number_and_size(const CountingRun& base, const CountingRun& head) {
  return differ_by(base.timing.steps, head.timing.steps, kUnlike) &&
         differ_by(base.operators(), head.operators(), kUnlike);
}

/// Where the data grew too, the head simply does more work in a step.
bool divide_the_same_data_differently(const CountingRun& base, const CountingRun& head) {
  const auto size = [](const CountingRun& run) { return static_cast<double>(run.batch_size); };
  const auto examples = [&](const CountingRun& run) {
    return size(run) * (run.timing.steps + run.timing.warm_up_steps);
  };
  return base.batch_size > 0 && head.batch_size > 0 && differ_by(size(base), size(head), 1.1) &&
         !differ_by(examples(base), examples(head), 1.03);
}

/// A service's handler may mark its steps, which are then no `StepSource::request`.
bool waits_for_requests(const Timing& run) {
  const auto idle = run.phases.find(std::string(analyzers::kIdlePhase));
  return run.phases.contains(std::string(analyzers::kRequestPhase)) && idle != run.phases.end() &&
         50 * idle->second > run.steady_ns;
}

}  // namespace

std::string why_steps_differ(const CountingRun& base, const CountingRun& head) {
  if (!base.step_kind || !head.step_kind) return {};
  std::string why =
      analyzers::why_kinds_differ(*base.step_kind, *head.step_kind, "in the base", "in the head");
  if (!why.empty() || !divide_the_same_data_differently(base, head)) return why;
  return fmt::format("the batch size is {} in the base and {} in the head", base.batch_size,
                     head.batch_size);
}

bool steps_may_be_unlike(const CountingRun& base, const CountingRun& head) {
  const bool sources_differ = base.step_kind && !head.has_steps_from(base.step_kind->source);
  return (base.steps_are_inferred() || head.steps_are_inferred() || sources_differ) &&
         differ_in_number_and_size(base, head);
}

bool has_another_main_loop(const Timing& reference, const Timing& run) {
  if (!run.outside || run.outside->lines.empty() || run.steps == 0) return false;
  int64_t inside_ns = 0;
  int64_t outside_ns = 0;
  for (const auto& [in_reference, in_run] :
       analyzers::match_lines(places_of(reference), places_of(run))) {
    const auto line = reference.lines.find(in_reference);
    if (line != reference.lines.end() && in_reference.known())
      (run.lines.contains(in_run) ? inside_ns : outside_ns) += line->second.total_ns();
  }
  return outside_ns > inside_ns && 4 * outside_ns > reference.steady_ns;
}

bool have_the_same_loops(const CountingRun& base, const CountingRun& head) {
  double main = head.operators();
  double others = other_operators(head);
  if (has_another_main_loop(base.timing, head.timing)) std::swap(main, others);
  return main > 0 && others > 0 && !differ_by(base.operators(), main, 1.02) &&
         !differ_by(other_operators(base), others, 1.02);
}

bool has_outdated_steps(const CountingRun& base, const CountingRun& head) {
  if (base.step_kind || base.timing.steps == 0) return false;
  // The time between requests was a part of the steps then.
  if (head.has_steps_from(StepSource::request) || waits_for_requests(head.timing)) return true;
  if (base.timing.outside && has_another_main_loop(base.timing, head.timing)) return false;
  if (head.has_steps_from(StepSource::training_call) || head.has_steps_from(StepSource::token))
    return base.steps_are_guessed && differ_by(base.timing.steps, head.timing.steps, kUnlike);
  // Each call of several optimizers was a step then.
  return head.has_steps_from(StepSource::optimizer) && differ_in_number_and_size(base, head) &&
         !differ_by(base.timing.steps * base.operators(), head.timing.steps * head.operators(), 2);
}

}  // namespace gapscope::check
