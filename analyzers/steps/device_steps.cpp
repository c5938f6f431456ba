#include "analyzers/steps/device_steps.h"

#include <iterator>
#include <numeric>

#include "base/numbers.h"
#include "trace/model/device_window.h"
#include "trace/model/marks.h"

namespace gapscope::analyzers {
namespace {

/// A step that takes so many times the median holds something else, such as an evaluation.
constexpr int64_t kUnusualStep = 3;

void keep_until_handover(const Timeline& timeline, Steps& steps) {
  int64_t end_ns = INT64_MAX;
  for (const TrackId thread : timeline.threads(steps.process)) {
    for (const EventIndex event : timeline.notes(thread)) {
      if (timeline.trace().name(timeline[event].label) == kDeviceRecordingEndsName)
        end_ns = timeline[event].start_ns;
    }
  }
  if (end_ns >= steps.steady.end_ns) return;
  const auto later = std::ranges::upper_bound(steps.known, end_ns, {}, &Interval::end_ns);
  steps.device_is_recorded = later != steps.known.begin();
  if (!steps.device_is_recorded) return;
  const bool estimated = steps.count_is_estimate();
  steps.known.erase(later, steps.known.end());
  const Interval kept{steps.steady.start_ns, steps.known.back().end_ns};
  const int64_t estimate =
      scaled(steps.count, ratio(kept.duration_ns(), steps.steady.duration_ns()));
  steps.count = std::max<int64_t>(std::ssize(steps.known), estimated ? estimate : 0);
  steps.steady = kept;
  steps.run.end_ns = kept.end_ns;
}

/// The longest unbroken run of them. The first is left out, as it waits for work that is unseen.
std::span<const Interval> steps_inside(const Steps& steps, Interval window) {
  const auto first =
      std::ranges::lower_bound(steps.known, window.start_ns, {}, &Interval::start_ns);
  std::span inside(first, std::ranges::upper_bound(first, steps.known.end(), window.end_ns, {},
                                                   &Interval::end_ns));
  if (inside.size() > 2) inside = inside.subspan(1);
  if (!steps.count_is_estimate()) return inside;
  std::span<const Interval> longest;
  for (size_t start = 0, end = 1; end <= inside.size(); ++end) {
    if (end < inside.size() && inside[end].start_ns == inside[end - 1].end_ns) continue;
    if (end - start > longest.size()) longest = inside.subspan(start, end - start);
    start = end;
  }
  return longest;
}

std::vector<int64_t> usual_durations_ns(std::span<const Interval> steps) {
  std::vector<int64_t> durations_ns;
  durations_ns.reserve(steps.size());
  for (const Interval step : steps) durations_ns.push_back(step.duration_ns());
  if (durations_ns.empty()) return {};
  const int64_t median_ns = median(durations_ns);
  std::erase_if(durations_ns, [&](int64_t ns) { return ns / kUnusualStep > median_ns; });
  return durations_ns;
}

int64_t sum_of(std::span<const int64_t> values) {
  return std::accumulate(values.begin(), values.end(), int64_t{0});
}

struct StepLength {
  int64_t median_ns = 0;
  int64_t mean_ns = 0;
};

StepLength length_during(const Timeline& timeline, const Steps& steps, Interval range) {
  range = range.within(steps.steady);
  if (range.empty()) return {};
  if (steps.count_is_estimate()) {
    // Steps are known only where operators are recorded, which slows them too.
    const auto all = timeline.clocks_over(steps.thread, steps.steady);
    const auto part = timeline.clocks_over(steps.thread, range);
    const double count =
        all && part ? ratio(part->operators, all->operators) * static_cast<double>(steps.count) : 0;
    const int64_t mean_ns = count >= 1 ? scaled(range.duration_ns(), 1 / count) : 0;
    return {mean_ns, mean_ns};
  }
  std::vector<Interval> whole;
  std::ranges::copy_if(overlapping(steps.known, range), std::back_inserter(whole),
                       [&](Interval step) { return step.within(range) == step; });
  const std::vector<int64_t> usual_ns = usual_durations_ns(whole);
  if (usual_ns.empty()) return {};
  return {median(usual_ns), sum_of(usual_ns) / std::ssize(usual_ns)};
}

/// Of the steps before or of those after, whichever are shorter: the first may still be warming
/// up, and detaching may leave a cost behind.
StepLength undisturbed_length(const Timeline& timeline, const Steps& steps,
                              const DeviceWindow& window) {
  // Further away, the program or the machine may have changed.
  constexpr int64_t kNearNs = 10 * kSecondNs;
  const int64_t near_ns = std::max(kNearNs, 2 * kUnusualStep * steps.known.back().duration_ns());
  const StepLength before =
      length_during(timeline, steps, {window.start_ns - near_ns, window.start_ns});
  const StepLength after =
      length_during(timeline, steps, {window.detached_ns, window.detached_ns + near_ns});
  return before.mean_ns > 0 && (after.mean_ns == 0 || before.mean_ns < after.mean_ns) ? before
                                                                                      : after;
}

void keep_inside_window(const Timeline& timeline, const DeviceWindow& window, Steps& steps) {
  const std::span<const Interval> inside = steps_inside(steps, {window.start_ns, window.end_ns});
  if (inside.empty()) {
    steps.device_is_recorded = false;
    return;
  }
  AroundWindow around{steps};
  // Over a window that never ends, the steps change for reasons of their own.
  if (const StepLength outside = undisturbed_length(timeline, steps, window);
      outside.mean_ns > 0 && window.end_ns < kTimeLimitNs && !steps.is_service()) {
    const std::vector<int64_t> usual_ns = usual_durations_ns(inside);
    around.undisturbed_ns = outside.median_ns;
    around.recording_ns = std::max<int64_t>(
        0, sum_of(usual_ns) - scaled(outside.mean_ns, static_cast<double>(usual_ns.size())));
  }
  steps.run = steps.steady = {inside.front().start_ns, inside.back().end_ns};
  steps.known = std::vector(inside.begin(), inside.end());
  steps.count = std::ssize(steps.known);
  steps.work_end_ns = steps.steady.end_ns;
  std::erase_if(steps.interludes, [&](const Interlude& interlude) {
    return interlude.at.within(steps.steady).empty();
  });
  steps.around_window = std::make_shared<AroundWindow>(std::move(around));
}

}  // namespace

void keep_while_device_is_recorded(const Timeline& timeline, Steps& steps) {
  keep_until_handover(timeline, steps);
  const std::optional<DeviceWindow> window = device_window_of(timeline.trace(), steps.process);
  if (!window || !steps.device_is_recorded) return;
  if (steps.source != StepSource::whole_run) return keep_inside_window(timeline, *window, steps);
  const Interval recorded = steps.steady.within({window->start_ns, window->end_ns});
  steps.device_is_recorded = !recorded.empty();
  if (!recorded.empty()) steps.known = {steps.run = steps.steady = recorded};
}

}  // namespace gapscope::analyzers
