// A line at which the step sleeps or waits for input and output.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr std::string_view kSleepAdvice =
    "Shorten or drop the sleep, unless it paces the program or gives something else time to end.";

void find_blocking_io(FindingContext& context) {
  for (const auto& [line_key, time] : context.time_at) {
    const int64_t waiting_ns = time[Activity::sleep] + time[Activity::io];
    if (!is_set(line_key.file) || !context.could_matter(waiting_ns) ||
        context.serving_lines.contains(line_key))
      continue;
    const bool sleeps = time[Activity::sleep] > time[Activity::io];
    // Another thread hides a wait only as far as the step has other things to do meanwhile.
    const int64_t other_ns = context.what_if.range_ns() - waiting_ns;
    const double hidden = std::min(1.0, ratio(other_ns, waiting_ns));
    context.propose(
        {.kind = FindingKind::blocking_io,
         .category = Category::wait,
         .summary = fmt::format("The program {} for {}", sleeps ? "sleeps" : "waits for I/O",
                                context.time_per_step(waiting_ns)),
         .evidence = {"The stepping thread does nothing else meanwhile."},
         .advice = std::string(sleeps ? kSleepAdvice : ""),
         .fix = reducing_host_time(
             {0.8 * hidden, 0.9, 1}, [&context, at = line_key](const HostCause& cause) {
               return (cause.activity == Activity::sleep || cause.activity == Activity::io) &&
                      context.line_key(cause) == at;
             })});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::blocking_io>() {
  return {.find = find_blocking_io,
          .turn = 40,
          .needs_only_host = true,
          .advice =
              "Do it less often, or in another thread or process if the step need not wait for it. "
              "Give that a copy of whatever the step goes on to change."};
}

}  // namespace gapscope::analyzers
