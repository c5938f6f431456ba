#include "analyzers/diff/peak_changes.h"

#include <algorithm>
#include <map>

#include "analyzers/diff/line_matching.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastExactPeakChange = 0.01;
constexpr double kLeastSampledPeakChange = 0.05;

std::vector<SourceLocation> places_around(const PeakHolders& holders) {
  std::set<SourceLocation> places;
  for (const MemoryShare& share : holders.shares) places.insert(share.place);
  places.insert(holders.landmarks.begin(), holders.landmarks.end());
  return {places.begin(), places.end()};
}

std::map<SourceLocation, MemoryShare> shares_by_place(const PeakHolders& holders) {
  std::map<SourceLocation, MemoryShare> shares;
  int64_t rest_bytes = holders.bytes;
  for (const MemoryShare& share : holders.shares) {
    if (!share.place.known()) continue;
    const auto [entry, is_new] = shares.try_emplace(share.place, share);
    if (!is_new) entry->second.bytes += share.bytes;
    rest_bytes -= share.bytes;
  }
  // Small blocks are sampled, and may be overstated.
  if (rest_bytes > 0) shares[{}].bytes = rest_bytes;
  return shares;
}

PeakHolders holders_in(const Report& report, const DeviceMemory& device) {
  PeakHolders holders{device.peak_bytes, device.at_peak};
  for (const auto& [place, ledger] : report.steady.lines) holders.landmarks.insert(place);
  return holders;
}

}  // namespace

std::vector<HolderChange> holder_changes(const PeakHolders& before, const PeakHolders& after) {
  std::map<SourceLocation, SourceLocation> matches =
      match_lines(places_around(before), places_around(after));
  matches[{}] = {};
  std::map<SourceLocation, MemoryShare> later = shares_by_place(after);
  std::vector<HolderChange> changes;
  for (const auto& [place, share] : shares_by_place(before)) {
    HolderChange& change = changes.emplace_back(
        HolderChange{.place_before = place, .before_bytes = share.bytes, .use = share.use});
    const auto match = matches.find(place);
    if (match == matches.end()) continue;
    change.place_after = match->second;
    if (const auto other = later.extract(match->second)) {
      change.after_bytes = other.mapped().bytes;
      if (change.delta_bytes() > 0) change.use = other.mapped().use;
    }
  }
  std::map<SourceLocation, SourceLocation> origins;
  for (const auto& [old, now] : matches) origins[now] = old;
  for (const auto& [place, share] : later)
    changes.push_back({origins[place], place, 0, share.bytes, share.use});
  const int64_t sign = after.bytes < before.bytes ? -1 : 1;
  std::ranges::stable_sort(changes, std::greater(),
                           [&](const HolderChange& change) { return sign * change.delta_bytes(); });
  return changes;
}

bool PeakChange::is_negligible() const {
  const double least_share = is_exact ? kLeastExactPeakChange : kLeastSampledPeakChange;
  return std::abs(delta_bytes()) <
         std::max(kLeastPeakChangeBytes, scaled(before_bytes.value_or(0), least_share));
}

std::vector<PeakChange> peak_changes(const Report& before, const Report& after) {
  std::map<std::string, std::pair<const DeviceMemory*, const DeviceMemory*>> devices;
  for (const DeviceMemory* each : before.memory.fullest()) devices[each->device].first = each;
  for (const DeviceMemory* each : after.memory.fullest()) devices[each->device].second = each;
  std::vector<PeakChange> changes;
  for (const auto& [name, sides] : devices) {
    const auto [first, second] = sides;
    PeakChange& change = changes.emplace_back(PeakChange{name});
    if (first != nullptr) change.before_bytes = first->peak_bytes;
    if (second != nullptr) change.after_bytes = second->peak_bytes;
    change.is_exact =
        (first == nullptr || first->peak_is_exact) && (second == nullptr || second->peak_is_exact);
    if (first != nullptr && second != nullptr)
      change.lines = holder_changes(holders_in(before, *first), holders_in(after, *second));
  }
  std::ranges::stable_sort(changes, {},
                           [](const PeakChange& change) { return change.device == kCpuDevice; });
  return changes;
}

}  // namespace gapscope::analyzers
