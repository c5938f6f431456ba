#include "analyzers/steps/bursts.h"

#include <algorithm>
#include <map>
#include <set>

#include "analyzers/steps/passes.h"
#include "analyzers/timeline/nearby_samples.h"
#include "base/numbers.h"
#include "trace/model/marks.h"

namespace gapscope::analyzers {
namespace {

/// So many calls in a row are a loop of their own.
constexpr int64_t kLeastRepeats = 4;
/// And so many are one even if every step has them, unless they are of a frozen model.
constexpr int64_t kManyRepeats = 16;

size_t position_at(std::span<const Interval> intervals, int64_t time_ns) {
  const auto found = overlapping(intervals, {time_ns, time_ns + 1});
  return found.empty() ? intervals.size() : static_cast<size_t>(found.data() - intervals.data());
}

PassKey key_of_pass(const Timeline& timeline, EventIndex pass) {
  return {timeline[pass].label, timeline.call_site(pass).site};
}

/// How often a step makes each call; 0 for one that few steps make.
std::map<PassKey, int64_t> usual_counts(const Timeline& timeline, const Steps& steps,
                                        std::span<const EventIndex> passes) {
  std::map<PassKey, std::map<size_t, int64_t>> by_step;
  for (const EventIndex pass : passes) {
    const size_t step = position_at(steps.known, timeline[pass].start_ns);
    if (step < steps.known.size()) ++by_step[key_of_pass(timeline, pass)][step];
  }
  // In a very fast loop, only some steps have their passes recorded.
  std::set<size_t> recorded;
  for (const EventIndex pass : passes_of(timeline, steps.thread))
    recorded.insert(position_at(steps.known, timeline[pass].start_ns));
  const size_t all = omits_passes(timeline, steps.process) ? recorded.size() : steps.known.size();
  std::map<PassKey, int64_t> usual;
  for (const auto& [key, counts] : by_step) {
    std::vector<int64_t> each;
    for (const auto& [step, count] : counts) each.push_back(count);
    if (4 * counts.size() > all && counts.size() > 2) usual[key] = quantile(each, 0.25);
  }
  return usual;
}

/// The calls that act in an environment, however few each step makes.
std::set<PassKey> calls_of_policies(const Timeline& timeline, TrackId thread,
                                    std::span<const Burst> candidates, StackSigns& signs) {
  std::map<PassKey, int64_t> balances;
  for (const Burst& burst : candidates) {
    for (const Sample& sample :
         samples_in(timeline.samples(thread), burst.at.start_ns, burst.at.end_ns))
      balances[burst.call] +=
          signs.has(sample, Sign::named_rollout) || signs.has(sample, Sign::environment) ? 9 : -1;
  }
  std::set<PassKey> policies;
  for (const auto& [call, balance] : balances) {
    if (balance > 0) policies.insert(call);
  }
  return policies;
}

/// Whether the training itself lies under such a name, which then tells nothing.
bool trains_under(Sign sign, const Timeline& timeline, const Steps& steps,
                  std::span<const Interval> gaps, StackSigns& signs) {
  return std::ranges::any_of(timeline.samples(steps.thread), [&](const Sample& sample) {
    return steps.steady.holds(sample.time_ns) && position_at(gaps, sample.time_ns) == gaps.size() &&
           signs.has(sample, sign);
  });
}

std::vector<Burst> bursts_of_passes(const Timeline& timeline, const Steps& steps,
                                    std::span<const Interval> gaps, StackSigns& signs) {
  const auto [training, passes] = sort_passes(timeline, steps.thread);
  if (passes.empty()) return {};
  std::map<PassKey, int64_t> usual = usual_counts(timeline, steps, passes);
  std::set<StringId> trained;
  for (const EventIndex pass : training) trained.insert(timeline.label(pass).name);
  std::map<std::pair<size_t, PassKey>, std::pair<int64_t, Burst>> found;
  for (const EventIndex pass : passes) {
    const size_t gap = position_at(gaps, timeline[pass].start_ns);
    if (gap == gaps.size()) continue;
    const PassKey key = key_of_pass(timeline, pass);
    auto& [count, burst] =
        found.try_emplace({gap, key}, 0, Burst{kNoInterval, key, pass}).first->second;
    ++count;
    burst.at.cover(timeline.interval(pass).within(gaps[gap]));
  }
  std::vector<Burst> bursts;
  bursts.reserve(found.size());
  for (const auto& [place, tally] : found) bursts.push_back(tally.second);
  const std::set<PassKey> policies = trains_under(Sign::named_rollout, timeline, steps, gaps, signs)
                                         ? std::set<PassKey>()
                                         : calls_of_policies(timeline, steps.thread, bursts, signs);
  bursts.clear();
  for (const auto& [place, tally] : found) {
    const auto& [count, burst] = tally;
    const int64_t usually = usual[burst.call];
    const bool is_trained = trained.contains(timeline.label(burst.example).name);
    const bool is_loop =
        count >= kLeastRepeats * (usually + 1) || (count >= kManyRepeats && is_trained);
    // One call is enough if it is of the model that is trained, or was switched for it. A single
    // compiled call may be anything, and one before the training only tries the model out.
    const bool is_switched = timeline[burst.example].correlation == kInEvaluationMode;
    const bool is_own_model = is_trained && (usually == 0 || is_switched);
    if (!burst.at.empty() &&
        (is_loop || policies.contains(burst.call) || (is_own_model && place.first > 0)))
      bursts.push_back(burst);
  }
  return bursts;
}

/// An evaluation that has no passes shows as a long gap in which samples find a model running.
std::vector<Burst> bursts_of_samples(const Timeline& timeline, const Steps& steps,
                                     std::span<const Interval> gaps, StackSigns& signs) {
  constexpr int64_t kLeastGapNs = 12 * kMillisecondNs;
  std::vector<int64_t> lengths_ns;
  lengths_ns.reserve(gaps.size());
  for (const Interval gap : gaps) lengths_ns.push_back(gap.duration_ns());
  const int64_t least_ns = std::max(kLeastGapNs, 3 * quantile(lengths_ns, 0.75));
  const std::vector<Interval> passes =
      union_of(intervals_of(timeline, sort_passes(timeline, steps.thread).training));
  // Elsewhere a model that runs outside any recorded pass may as well be training.
  const bool trains_in_calls = steps.source == StepSource::training_call;
  std::vector<Burst> bursts;
  for (const Interval gap : gaps.subspan(1)) {
    if (gap.duration_ns() < least_ns) continue;
    Interval seen = kNoInterval;
    const auto samples = samples_in(timeline.samples(steps.thread), gap.start_ns, gap.end_ns);
    for (size_t i = 0; i < samples.size(); ++i) {
      const bool evaluates = signs.has(samples[i], Sign::named_evaluation) ||
                             (trains_in_calls && signs.has(samples[i], Sign::forward));
      if (evaluates && position_at(passes, samples[i].time_ns) == passes.size())
        seen.cover(time_around(samples, i));
    }
    if (!seen.within(gap).empty()) bursts.push_back({seen.within(gap)});
  }
  return bursts;
}

}  // namespace

std::vector<Burst> find_bursts(const Timeline& timeline, const Steps& steps,
                               std::span<const Interval> gaps, StackSigns& signs) {
  if (gaps.empty()) return {};
  std::vector<Burst> all = bursts_of_passes(timeline, steps, gaps, signs);
  if (!trains_under(Sign::named_evaluation, timeline, steps, gaps, signs)) {
    for (const Burst& burst : bursts_of_samples(timeline, steps, gaps, signs)) all.push_back(burst);
  }
  std::ranges::stable_sort(all, {}, [](const Burst& burst) { return burst.at.start_ns; });
  std::vector<Burst> bursts;
  for (const Burst& burst : all) {
    if (bursts.empty() || burst.at.start_ns >= bursts.back().at.end_ns) {
      bursts.push_back(burst);
      continue;
    }
    Interval both = bursts.back().at;
    both.cover(burst.at);
    if (bursts.back().example == kNoEvent) bursts.back() = burst;
    bursts.back().at = both;
  }
  return bursts;
}

}  // namespace gapscope::analyzers
