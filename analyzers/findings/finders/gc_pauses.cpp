// Pauses of the garbage collector.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

void find_gc_pauses(FindingContext& context) {
  const int64_t total_ns = context.host_time(context.line_keys_with(Activity::gc))[Activity::gc];
  if (!context.could_matter(total_ns)) return;
  std::vector<int64_t> pauses_ns;
  for (const EventIndex event :
       context.host_events([](const Label& label) { return label.kind == EventKind::gc; })) {
    pauses_ns.push_back(context.rank.timeline[event].duration_ns);
  }
  if (pauses_ns.size() < 2) return;
  // A long pause walks long-lived objects, which can be frozen; a short one has real garbage to
  // free.
  int64_t long_ns = 0;
  int64_t all_ns = 0;
  for (const int64_t pause_ns : pauses_ns) {
    all_ns += pause_ns;
    long_ns += pause_ns >= 2 * kMillisecondNs ? pause_ns : 0;
  }
  Estimate share = Estimate{0.85, 0.99, 1} * ratio(long_ns, all_ns);
  share += Estimate{0.4, 0.8, 1} * (1 - ratio(long_ns, all_ns));
  Fix fix = reducing_host_time(
      share, [](const HostCause& cause) { return cause.activity == Activity::gc; });
  fix.is_timed = true;
  context.propose({.kind = FindingKind::gc_pauses,
                   .category = Category::gc,
                   .summary = fmt::format("Garbage collection stops the program for {}",
                                          context.time_per_step(total_ns)),
                   .evidence = {fmt::format("The longest of {} takes {}.",
                                            counted(std::ssize(pauses_ns), "collection"),
                                            duration(std::ranges::max(pauses_ns)))},
                   .fix = std::move(fix)});
}

}  // namespace

template <>
Finder finder<FindingKind::gc_pauses>() {
  return {.find = find_gc_pauses,
          .turn = 20,
          .needs_only_host = true,
          .advice =
              "Call gc.freeze() once after set-up, so that collections skip long-lived objects; "
              "cycles among those are then never freed. If memory allows, drop calls of "
              "gc.collect() or raise gc.set_threshold()."};
}

}  // namespace gapscope::analyzers
