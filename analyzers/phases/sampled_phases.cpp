#include "analyzers/phases/sampled_phases.h"

#include <algorithm>
#include <numeric>

#include "analyzers/results/category.h"
#include "analyzers/results/phases.h"
#include "analyzers/timeline/nearby_samples.h"
#include "analyzers/timeline/stack_signs.h"

namespace gapscope::analyzers {
namespace {

/// Empty for none.
std::string_view suggested_phase(const Rank& rank, const Sample& sample, SignSet signs,
                                 int64_t loop_ns, bool lacks_passes) {
  if (sample.activity == Activity::compile) return kCompilePhase;
  if (rank.steps.is_service()) {
    const bool waits = sample.blocked && sample.activity != Activity::importing &&
                       (signs.has(Sign::accepts) || signs.has(Sign::event_loop) ||
                        signs.has(Sign::native_event_loop) || signs.has(Sign::serves));
    return waits ? kIdlePhase : "";
  }
  if (sample.time_ns < loop_ns) return {};
  if (sample.activity == Activity::data_loading) return kDataPhase;
  if (signs.has(Sign::backward)) return kBackwardPhase;
  if (signs.has(Sign::named_rollout) && !rank.steps.interludes.empty()) return kRolloutPhase;
  // Under JAX a model's Python runs only to be traced.
  if (signs.has(Sign::forward) && rank.steps.source != StepSource::training_call)
    return kForwardPhase;
  if (signs.has(Sign::environment)) return kRolloutPhase;
  if (signs.has(Sign::named_loading)) return kDataPhase;
  const Category category = category_of(sample.activity);
  const bool computes = category == Category::compute || category == Category::framework_overhead;
  return lacks_passes && computes && sample.time_ns < rank.steps.steady.end_ns ? kForwardPhase : "";
}

}  // namespace

std::map<std::string_view, std::vector<Interval>> phases_of_samples(const Rank& rank,
                                                                    std::span<const Interval> free,
                                                                    int64_t loop_ns,
                                                                    bool lacks_passes) {
  const std::span<const Sample> samples = rank.timeline.samples(rank.steps.thread);
  StackSigns signs(rank.timeline.trace());
  // Positions count only the free time.
  std::vector<int64_t> starts_ns = {0};
  std::vector<std::pair<int64_t, std::string_view>> suggested;
  for (const Interval piece : free) {
    for (const Sample& sample : samples_in(samples, piece.start_ns, piece.end_ns - 1)) {
      suggested.emplace_back(
          starts_ns.back() + sample.time_ns - piece.start_ns,
          suggested_phase(rank, sample, signs.of(sample.stack), loop_ns, lacks_passes));
    }
    starts_ns.push_back(starts_ns.back() + piece.duration_ns());
  }
  const auto time_at = [&](int64_t position_ns) {
    const auto piece =
        static_cast<size_t>(std::upper_bound(starts_ns.begin(), starts_ns.end() - 1, position_ns) -
                            starts_ns.begin()) -
        1;
    return free[piece].start_ns + position_ns - starts_ns[piece];
  };
  std::map<std::string_view, std::vector<Interval>> phases;
  for (size_t first = 0, end = 0; first < suggested.size(); first = end) {
    const auto [first_ns, phase] = suggested[first];
    while (end < suggested.size() && suggested[end].second == phase) ++end;
    if (phase.empty()) continue;
    const int64_t last_ns = suggested[end - 1].first;
    const int64_t from_ns = first > 0 ? std::midpoint(suggested[first - 1].first, first_ns) : 0;
    const int64_t until_ns =
        end < suggested.size() ? std::midpoint(last_ns, suggested[end].first) : starts_ns.back();
    phases[phase].push_back({time_at(std::max(from_ns, first_ns - kLongestLookNs)),
                             time_at(std::min(until_ns, last_ns + kLongestLookNs))});
  }
  return phases;
}

}  // namespace gapscope::analyzers
