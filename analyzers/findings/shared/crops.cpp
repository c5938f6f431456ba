#include "analyzers/findings/shared/crops.h"

#include <map>

#include "analyzers/operations/details.h"
#include "base/numbers.h"
#include "frameworks/libraries/slow_calls.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kMostLoadingOperators = 5000;
constexpr double kMostThatACropKeeps = 0.5;
constexpr double kLeastTimeAheadOfCrop = 0.4;
/// A transform may pad the image.
constexpr double kMostPaddedSize = 1.25;

/// The outermost ones, thread by thread.
std::vector<EventIndex> loading_operators(const Rank& rank, const std::set<TrackId>& threads) {
  const Timeline& timeline = rank.timeline;
  std::vector<EventIndex> found;
  for (const TrackId thread : threads) {
    const bool is_worker = timeline.trace().tracks[thread].process != rank.steps.process;
    int64_t loads_until_ns = is_worker ? INT64_MAX : INT64_MIN;
    int64_t busy_until_ns = INT64_MIN;
    for (const EventIndex event : timeline.starting_in(thread, rank.steps.steady)) {
      const Interval at = timeline.interval(event);
      if (timeline.label(event).role == Role::data_loading) {
        loads_until_ns = std::max(loads_until_ns, at.end_ns);
      } else if (timeline.label(event).kind == EventKind::op && at.start_ns < loads_until_ns &&
                 at.start_ns >= busy_until_ns) {
        busy_until_ns = at.end_ns;
        found.push_back(event);
        if (found.size() == kMostLoadingOperators) return found;
      }
    }
  }
  return found;
}

}  // namespace

std::optional<LateCrop> late_crop_in(const Rank& rank, const std::set<TrackId>& threads) {
  const Timeline& timeline = rank.timeline;
  std::map<DetailId, Signature> signatures;
  std::vector<std::pair<double, int64_t>> since_crop;  // each result's elements, and its time
  int64_t all_ns = 0;
  int64_t ahead_ns = 0;
  double kept_times_ns = 0;
  double whole = 0;  // what the operator before has cut along one axis, if it has
  for (const EventIndex event : loading_operators(rank, threads)) {
    const Event& op = timeline[event];
    const auto [entry, is_new] = signatures.try_emplace(op.detail);
    if (is_new) entry->second = signature_of(timeline.trace(), op.detail);
    const double before = entry->second.largest().elements;
    const double after = entry->second.output().elements;
    all_ns += op.duration_ns;
    const bool cuts = after < before && frameworks::picking_of(timeline.trace().name(op.label)) ==
                                            frameworks::Picking::range;
    if (!cuts) {
      since_crop.emplace_back(after, op.duration_ns);
      whole = 0;
    } else if (whole == 0) {
      whole = before;
    } else {
      for (const auto& [elements, ns] : since_crop) {
        if (elements < whole || elements > kMostPaddedSize * whole) continue;
        ahead_ns += ns;
        kept_times_ns += after / whole * static_cast<double>(ns);
      }
      since_crop.clear();
      whole = 0;
    }
  }
  if (ratio(ahead_ns, all_ns) < kLeastTimeAheadOfCrop) return {};
  const LateCrop crop{kept_times_ns / static_cast<double>(ahead_ns), ratio(ahead_ns, all_ns)};
  return crop.kept <= kMostThatACropKeeps ? std::optional(crop) : std::nullopt;
}

}  // namespace gapscope::analyzers
