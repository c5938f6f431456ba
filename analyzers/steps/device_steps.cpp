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

/// 0 if there is less than one. Steps that are not marked are known only where operators are
/// recorded, which slows them too, so they are counted by their operators.
double steps_during(const Timeline& timeline, const Steps& steps, Interval range) {
  const auto all = timeline.clocks_over(steps.thread, steps.steady);
  const auto part = timeline.clocks_over(steps.thread, range);
  const double count =
      all && part ? ratio(part->operators, all->operators) * static_cast<double>(steps.count) : 0;
  return count >= 1 ? count : 0;
}

/// The mean of the usual steps; 0 if there is none.
int64_t usual_ns_during(const Timeline& timeline, const Steps& steps, Interval range) {
  range = range.within(steps.steady);
  if (range.empty()) return 0;
  if (steps.count_is_estimate()) {
    const double count = steps_during(timeline, steps, range);
    return count > 0 ? scaled(range.duration_ns(), 1 / count) : 0;
  }
  std::vector<Interval> whole;
  std::ranges::copy_if(overlapping(steps.known, range), std::back_inserter(whole),
                       [&](Interval step) { return step.within(range) == step; });
  const std::vector<int64_t> usual_ns = usual_durations_ns(whole);
  return usual_ns.empty() ? 0 : sum_of(usual_ns) / std::ssize(usual_ns);
}

int64_t over_ns(const DeviceWindow& window) {
  return window.detached_ns < kTimeLimitNs ? window.detached_ns : window.end_ns;
}

/// That of the steps before, since detaching may leave a cost behind. They may still be warming up,
/// though; so those after are taken if they are a little shorter, and not so much that the program
/// itself must have changed.
int64_t undisturbed_ns(const Timeline& timeline, const Steps& steps, const DeviceWindow& window) {
  constexpr double kLeastAfter = 0.8;
  // No further, as the program may go on to other work.
  const int64_t near_ns = std::max(kSecondNs, 2 * kUnusualStep * steps.known.back().duration_ns());
  const int64_t before_ns =
      usual_ns_during(timeline, steps, {window.start_ns - near_ns, window.start_ns});
  const int64_t after_ns =
      usual_ns_during(timeline, steps, {over_ns(window), over_ns(window) + near_ns});
  const bool is_warmer = after_ns < before_ns && ratio(after_ns, before_ns) >= kLeastAfter;
  return before_ns == 0 || is_warmer ? after_ns : before_ns;
}

void time_steps_outside(const Timeline& timeline, Interval window, AroundWindow& around) {
  const Steps& steps = around.all;
  std::vector<Interval> apart = {window};
  for (const Interlude& interlude : steps.interludes) {
    if (2 * std::ssize(steps.interludes) <= steps.count) apart.push_back(interlude.at);
  }
  apart = union_of(std::move(apart));
  if (steps.count_is_estimate()) {
    const double count = static_cast<double>(steps.count) -
                         steps_during(timeline, steps, window.within(steps.steady));
    const int64_t own_ns = steps.steady.duration_ns() - covered_ns(apart, steps.steady);
    around.median_ns = around.mean_ns = count >= 1 ? scaled(own_ns, 1 / count) : 0;
    return;
  }
  std::vector<int64_t> own_ns;
  for (const Interval step : steps.known) {
    if (step.within(window).empty()) own_ns.push_back(step.duration_ns() - covered_ns(apart, step));
  }
  if (own_ns.empty()) return;
  around.median_ns = median(own_ns);
  around.mean_ns = sum_of(own_ns) / std::ssize(own_ns);
}

void keep_inside_window(const Timeline& timeline, const DeviceWindow& window, Steps& steps) {
  const std::span<const Interval> inside = steps_inside(steps, {window.start_ns, window.end_ns});
  if (inside.empty()) {
    steps.device_is_recorded = false;
    return;
  }
  AroundWindow around{
      .all = steps, .end_ns = over_ns(window), .is_detached = window.detached_ns < kTimeLimitNs};
  // Over a window that never ends, the steps change for reasons of their own.
  const int64_t plain_ns =
      around.has_ended() && !steps.is_service() ? undisturbed_ns(timeline, steps, window) : 0;
  if (plain_ns > 0) {
    const std::vector<int64_t> usual_ns = usual_durations_ns(inside);
    around.recording_ns = std::max<int64_t>(
        0, sum_of(usual_ns) - scaled(plain_ns, static_cast<double>(usual_ns.size())));
    time_steps_outside(timeline, {window.start_ns, window.end_ns}, around);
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
