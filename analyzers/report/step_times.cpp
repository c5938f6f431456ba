#include "analyzers/report/step_times.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "analyzers/ledger/ledger.h"
#include "analyzers/report/breakdown.h"
#include "analyzers/report/step_margin.h"
#include "analyzers/steps/passes.h"
#include "analyzers/timeline/nearby_samples.h"
#include "base/numbers.h"
#include "trace/model/marks.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kTrendPoints = 240;
constexpr size_t kLeastStepsForTrend = 20;
/// A machine that is shared slows by less than this by itself, or does so all at once.
constexpr double kLeastSteadyGrowth = 1.5;
constexpr double kLeastSuddenGrowth = 2.5;

int64_t mean_ns_of(std::span<const int64_t> values_ns) {
  return std::accumulate(values_ns.begin(), values_ns.end(), int64_t{0}) / std::ssize(values_ns);
}

/// Where calls return before their work is done, the step that reads a result waits for all since
/// the last such step, and so they share its time. A GPU's own events tell better.
void even_out_running_ahead(const Rank& rank, std::vector<int64_t>& own_ns) {
  const int64_t mean_ns = mean_ns_of(own_ns);
  if (rank.timeline.has_gpu(rank.steps.process) || 4 * median(own_ns) > 3 * mean_ns) return;
  size_t first = 0;
  for (size_t step = 0; step < own_ns.size(); ++step) {
    if (own_ns[step] <= mean_ns && step + 1 < own_ns.size()) continue;
    const Interval at = rank.steps.known[step];
    const auto samples =
        samples_in(rank.timeline.samples(rank.steps.thread), at.start_ns, at.end_ns);
    const bool waited =
        2 * std::ranges::count(samples, Activity::kernel, &Sample::activity) >= std::ssize(samples);
    const std::span group = std::span(own_ns).subspan(first, step + 1 - first);
    if (waited) std::ranges::fill(group, mean_ns_of(group));
    first = step + 1;
  }
}

int64_t batches_in_a_step(const Rank& rank) {
  if (rank.steps.source != StepSource::optimizer) return 1;
  const Timeline& timeline = rank.timeline;
  const TrackId thread = rank.steps.thread;
  const std::vector<Interval> updates =
      intervals_of(timeline, timeline.outermost(thread, Role::optimizer_step));
  // Two losses are two lines, and an optimizer that calls its closure again has one batch.
  std::map<FrameId, int64_t> by_line;
  const Interval* last_update = nullptr;
  for (const EventIndex pass : timeline.scopes(thread, {Role::backward})) {
    const auto around = overlapping(updates, timeline.interval(pass));
    const bool is_again =
        !around.empty() && std::exchange(last_update, around.data()) == around.data();
    if (rank.steps.steady.holds(timeline[pass].start_ns) &&
        timeline[pass].correlation != kReturnsGradients && !is_again)
      ++by_line[timeline.call_site(pass).site];
  }
  int64_t most = 0;
  for (const auto& [line, count] : by_line) most = std::max(most, count);
  // With several optimizers, each has backward passes of its own.
  return std::max<int64_t>(
      1, scaled(1, ratio(most, std::ssize(overlapping(updates, rank.steps.steady)))));
}

/// A tenth of the steps.
struct StepsPart {
  Interval at;
  int64_t count = 0;
  int64_t median_ns = 0;
  /// Without the time in which others had the CPU.
  int64_t undisturbed_ns = 0;
};

StepsPart part_of_steps(const Rank& rank, const StepTimes& times, size_t first, size_t count) {
  const auto own_ns = std::span(times.own_ns).subspan(first, count);
  StepsPart part{{rank.steps.known[first].start_ns, rank.steps.known[first + count - 1].end_ns},
                 static_cast<int64_t>(count),
                 median({own_ns.begin(), own_ns.end()})};
  const std::optional<ThreadClock> clocks = rank.timeline.clocks_over(rank.steps.thread, part.at);
  part.undisturbed_ns =
      scaled(part.median_ns, clocks ? 1 - ratio(clocks->run_queue_ns, clocks->time_ns) : 1);
  return part;
}

}  // namespace

StepTimes::StepTimes(const Rank& rank) {
  const Steps& steps = rank.steps;
  // What most steps have, as an environment's step in off-policy learning, is a part of them.
  std::map<std::string_view, int64_t> counts;
  for (const Interlude& interlude : steps.interludes) ++counts[interlude.phase];
  for (const Interlude& interlude : steps.interludes) {
    if (2 * counts[interlude.phase] <= steps.count)
      apart.push_back(rank.with_device_work(interlude.at));
  }
  for (size_t i = 1; steps.source == StepSource::token && i < steps.sequences.size(); ++i)
    apart.push_back(rank.with_device_work(
        {steps.sequences[i - 1].tokens.back().end_ns, steps.sequences[i].prefill.end_ns}));
  apart.insert(apart.end(), steps.idle.begin(), steps.idle.end());
  apart = union_of(std::move(apart));
  own_ns.reserve(steps.known.size());
  for (const Interval step : steps.known) {
    const Interval at = rank.with_device_work(step);
    own_ns.push_back(at.duration_ns() - covered_ns(apart, at));
  }
  if (steps.source == StepSource::training_call && !own_ns.empty())
    even_out_running_ahead(rank, own_ns);
  if (steps.unit != "request") return;
  for (const ServedRequest& request : steps.requests) {
    const auto step =
        std::ranges::lower_bound(steps.known, request.at.end_ns, {}, &Interval::end_ns);
    if (step != steps.known.end() && step->end_ns == request.at.end_ns)
      own_ns[static_cast<size_t>(step - steps.known.begin())] = request.at.duration_ns();
  }
}

StepStats step_stats_of(const Rank& rank, const StepTimes& times) {
  const Steps& steps = rank.steps;
  StepStats stats{
      .count = steps.count,
      .source = steps.source,
      .estimated = steps.count_is_estimate(),
      .margin_ns = mean_step_margin_ns(rank),
      .unit = steps.unit,
      .place = location_of(rank.timeline.trace(), steps.site),
      .batches = batches_in_a_step(rank),
      .apart_ns = covered_ns(times.apart, rank.steady) - covered_ns(steps.idle, rank.steady),
      .warm_up = steps.warm_up,
      .outside_window = steps.outside_window};
  if (stats.estimated || steps.source == StepSource::whole_run) {
    // Steps inside windows are slowed by the recording, so they do not stand for the others.
    stats.median_ns = (rank.steady_ns() - stats.apart_ns) / steps.count;
    return stats;
  }
  const size_t count = times.own_ns.size();
  const size_t points = std::min(kTrendPoints, count);
  for (size_t point = 0; point < points; ++point) {
    const size_t first = point * count / points;
    stats.trend_ns.push_back(
        mean_ns_of(std::span(times.own_ns).subspan(first, (point + 1) * count / points - first)));
  }
  stats.median_ns = median(times.own_ns);
  // Steps whose ends were seen together have their time only as a group.
  if (stats.median_ns == 0 && count > 0) stats.median_ns = mean_ns_of(times.own_ns);
  return stats;
}

StepTrend trend_of(const Rank& rank, const StepTimes& times, const OperationSavings& fusion_gaps) {
  const size_t count = times.own_ns.size();
  if (count < kLeastStepsForTrend) return {};
  const size_t each = std::max<size_t>(3, count / 10);
  std::array<StepsPart, 5> parts;
  int rises = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = part_of_steps(rank, times, i * (count - each) / (parts.size() - 1), each);
    rises += i > 0 && ratio(parts[i].undisturbed_ns, parts[i - 1].undisturbed_ns) > 1.05 ? 1 : 0;
  }
  const StepsPart& first = parts.front();
  const StepsPart& last = parts.back();
  const double least = rises >= 3 ? kLeastSteadyGrowth : kLeastSuddenGrowth;
  // The steps before the last must be slow too, or it is only a late hiccup.
  if (std::min(ratio(last.undisturbed_ns, first.undisturbed_ns),
               ratio(last.median_ns, first.median_ns)) < least ||
      ratio(parts[3].undisturbed_ns, first.undisturbed_ns) < 1.2)
    return {};
  const auto per_step = [&](const StepsPart& part) {
    const Interval at = rank.with_device_work(part.at);
    const Charges charges = charge_path(rank, at, fusion_gaps, times.apart);
    // Between windows, a part also has steps that are not known.
    const double steps = rank.steps.count_is_estimate() ? ratio(at.duration_ns(), part.median_ns)
                                                        : static_cast<double>(part.count);
    std::map<SourceLocation, Ledger> lines = break_down(rank.timeline.trace(), charges).lines;
    for (auto& [place, ledger] : lines) {
      for (const Category category : ledger.ranked())
        ledger[category] = scaled(ledger[category], 1 / std::max(1.0, steps));
    }
    return lines;
  };
  StepTrend trend{first.median_ns, last.median_ns};
  std::map<SourceLocation, Ledger> before = per_step(first);
  for (const auto& [place, after] : per_step(last)) {
    const int64_t growth_ns = after.total_ns() - before[place].total_ns();
    if (growth_ns <= trend.growth_ns) continue;
    trend.growth_ns = growth_ns;
    trend.place = place;
    trend.category =
        std::ranges::max(all_values<Category>(), {},
                         [&, &ledger = after, &earlier = before[place]](Category category) {
                           return ledger[category] - earlier[category];
                         });
  }
  return trend;
}

}  // namespace gapscope::analyzers
