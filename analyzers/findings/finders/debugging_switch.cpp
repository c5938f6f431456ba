// A setting for finding faults that was left on.
#include <fmt/format.h>

#include <algorithm>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/sampled_share.h"
#include "analyzers/timeline/settings.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

using frameworks::DebuggingSwitch;

/// What it allocates also leaves the caches colder for the rest, which no sample shows.
constexpr Estimate kChecksGone{0.8, 1, 1.1};

void find_debugging_switches(FindingContext& context) {
  const Timeline& timeline = context.rank.timeline;
  for (const DebuggingSwitch& each : context.framework.debugging_switches()) {
    const EventIndex setting = setting_named(timeline, context.rank.steps.process, each.setting);
    if (setting == kNoEvent || text_attribute(context.trace, timeline[setting], "value") != "on")
      continue;
    Candidate candidate{
        .kind = FindingKind::debugging_switch,
        .category = Category::framework_overhead,
        .summary = fmt::format("{} is on", each.title),
        .evidence = {std::string(each.evidence)},
        .advice = std::string(each.advice),
        .fix_at = line_key_of(context.trace,
                              CallSite{context.trace.stacks[timeline[setting].stack].user_frame}),
        .comes_first = true};
    // What the environment or a library has set, no edit turns off.
    if (!context.place(candidate.fix_at).known()) candidate.remedy = "";
    switch (each.effect) {
      case DebuggingSwitch::Effect::runs_checks: {
        TimeUnder checks = time_under(context, each.runs);
        candidate.evidence.push_back(
            fmt::format("That takes {}.", context.time_per_step(checks.ns)));
        candidate.fix = removing(context, std::move(checks), kChecksGone);
        candidate.explains = context.select([&](const Operation& op) {
          return op.phase == Phase::backward && each.runs("", context.trace.name(op.label));
        });
        break;
      }
      case DebuggingSwitch::Effect::disables_compiling:
        candidate.fix = compiling_everything(context).value_or(Fix{});
        candidate.explains = context.select([](const Operation&) { return true; });
        break;
      case DebuggingSwitch::Effect::blocks_launches:
        candidate.fix.unblocks = [&timeline](EventIndex call) {
          return timeline.label(call).role == Role::launch;
        };
    }
    context.propose(std::move(candidate));
  }
}

}  // namespace

template <>
Finder finder<FindingKind::debugging_switch>() {
  return {.find = find_debugging_switches,
          .turn = 5,
          .advice = "Turn it off, except while you look for a fault."};
}

}  // namespace gapscope::analyzers
