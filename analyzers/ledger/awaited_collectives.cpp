#include "analyzers/ledger/awaited_collectives.h"

#include "base/numbers.h"
#include "frameworks/collectives.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kWakingNs = 500 * kMicrosecondNs;
/// A collective wakes its waiter before it notes its own end.
constexpr int64_t kClosingNs = 100 * kMicrosecondNs;
constexpr int64_t kShortestWaitNs = 100 * kMicrosecondNs;

}  // namespace

AwaitedCollectives::AwaitedCollectives(const Timeline& timeline, TrackId thread) {
  if (!timeline.samples(thread).empty()) return;
  const std::vector<std::optional<CollectiveKind>> kinds =
      frameworks::collective_kinds(timeline.trace());
  if (kinds.empty()) return;
  for (const TrackId other : timeline.threads(timeline.trace().tracks[thread].process)) {
    if (other == thread) continue;
    for (const EventIndex event : timeline.events(other)) {
      if (kinds[index_of(timeline[event].label)]) in_flight_.push_back(timeline.interval(event));
    }
  }
  in_flight_ = union_of(std::move(in_flight_));
}

Interval AwaitedCollectives::during(Interval pause) const {
  if (in_flight_.empty() || pause.duration_ns() < kShortestWaitNs) return {};
  const std::span<const Interval> beside = overlapping(in_flight_, pause);
  if (beside.empty()) return {};
  const Interval wait = beside.back().within(pause);
  const int64_t after_ns = pause.end_ns - beside.back().end_ns;
  const int64_t leeway_ns = wait.duration_ns() / 10;
  const bool was_released =
      after_ns <= std::max(kWakingNs, leeway_ns) && -after_ns <= std::max(kClosingNs, leeway_ns);
  return was_released ? wait : Interval{};
}

}  // namespace gapscope::analyzers
