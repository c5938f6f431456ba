// A device that waits for the host to launch its next kernel.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/conditions.h"
#include "analyzers/findings/shared/finder.h"
#include "analyzers/steps/passes.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {

namespace {

/// A graph also lets the host run ahead of a slow loader, but the loader is then the cause.
constexpr double kLeastStarvedShare = 0.15;
/// With no steps, a few launches may be all that the program ever makes.
constexpr size_t kLeastLaunches = 100;

/// A library's switch captures the model alone. Its own loop stays, and so do the guards and the
/// copies of the graph's inputs.
std::optional<Fix> capturing_the_model(const FindingContext& context) {
  constexpr Estimate kOfPasses{0.5, 0.7, 0.9};
  const Timeline& timeline = context.rank.timeline;
  const std::vector<Interval> passes = union_of(intervals_of(
      timeline, timeline.scopes(context.rank.steps.thread,
                                {Role::training_pass, Role::inference_pass, Role::backward})));
  const double share =
      ratio(covered_ns(passes, context.what_if.range()), context.what_if.range_ns());
  if (share <= 0) return {};
  return reducing_host_time(kOfPasses * share, [](const HostCause&) { return true; });
}

void find_launch_bound(FindingContext& context) {
  const double starved_share = ratio(context.starved[Category::framework_overhead],
                                     context.rank.steady_ns() - context.rank.steps.recording_ns());
  if (starved_share < kLeastStarvedShare) return;
  std::optional<Fix> fix = capturing_a_graph(context);
  if (!fix) return;
  std::vector<int64_t> kernels_ns;
  std::vector<int64_t> launched_at_ns;
  for (const WorkIndex index : context.what_if.replay()->work()) {
    const Work& work = context.rank.graph[index];
    if (work.launch == kNoEvent || context.rank.timeline.label(work.launch).role != Role::launch)
      continue;
    kernels_ns.push_back(work.at.duration_ns());
    launched_at_ns.push_back(context.rank.timeline[work.launch].start_ns);
  }
  if (kernels_ns.size() < kLeastLaunches && context.rank.steps.source == StepSource::whole_run)
    return;
  std::ranges::sort(launched_at_ns);
  std::vector<int64_t> distances_ns;
  for (size_t i = 1; i < launched_at_ns.size(); ++i)
    distances_ns.push_back(launched_at_ns[i] - launched_at_ns[i - 1]);
  const OperationIndices forward = context.select(
      [](const Operation& op) { return op.on_device() && op.phase == Phase::forward; });
  LineKeys whole_step;
  for (const auto& [line_key, time] : context.time_at) whole_step.insert(line_key);
  // A library has a switch of its own, and sees to the conditions.
  std::string advice = context.advice_at(FindingKind::launch_bound, context.line_keys_of(forward));
  if (!advice.empty()) fix = capturing_the_model(context).value_or(*fix);
  std::string conditions = advice.empty() ? conditions_of_capturing(context) : "";
  context.propose(
      {.kind = FindingKind::launch_bound,
       .category = Category::framework_overhead,
       .line_keys = context.line_keys_of(forward),
       .related_line_keys = whole_step,
       .summary =
           fmt::format("The GPU waits for the host to launch {} kernels a step, one by one",
                       rounded(static_cast<double>(kernels_ns.size()) / context.what_if.steps())),
       .evidence =
           {fmt::format(
                "It has nothing queued for {} of the time while the host is in the framework.",
                percent(starved_share)),
            fmt::format("The median kernel runs for {}, and launches are {} apart.",
                        duration(median(kernels_ns)), duration(median(distances_ns)))},
       .advice = std::move(advice),
       .conditions = std::move(conditions),
       .fix = std::move(*fix)});
}

}  // namespace

template <>
Finder finder<FindingKind::launch_bound>() {
  return {.find = find_launch_bound,
          .turn = 200,
          .advice =
              "Launch fewer and larger kernels, or capture the step in a CUDA graph if its shapes "
              "and control flow are fixed."};
}

}  // namespace gapscope::analyzers
