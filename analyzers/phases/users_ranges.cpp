#include "analyzers/phases/users_ranges.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

using NamedRanges = std::map<std::string, std::vector<Interval>>;

constexpr size_t kMostRangePhases = 24;
constexpr int kMostWrappers = 4;
constexpr double kNearlyAll = 0.9;

/// "epoch" for "epoch 3", "epoch_3" and "epoch#3"; "fc1" and "stage2" stay.
std::string without_counter(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  const bool has_counter = last != std::string_view::npos && last > 0 && last + 1 < name.size() &&
                           std::string_view(" _-#:=/").find(name[last]) != std::string_view::npos;
  return std::string(has_counter ? name.substr(0, last) : name);
}

NamedRanges outermost_ranges(const Rank& rank, const std::set<std::string>& wrappers) {
  const Timeline& timeline = rank.timeline;
  NamedRanges found;
  FlatMap<LabelId, std::vector<Interval>*> by_label;
  int64_t enclosed_until_ns = INT64_MIN;
  for (const EventIndex event : timeline.events(rank.steps.thread)) {
    const Label& label = timeline.label(event);
    const Interval at = timeline.interval(event);
    if (at.start_ns < enclosed_until_ns) continue;
    // A range inside an operator or an optimizer is the framework's.
    if (label.kind == EventKind::op || label.kind == EventKind::compile ||
        label.role == Role::data_loading)
      enclosed_until_ns = at.end_ns;
    if (label.kind != EventKind::range || label.role != Role::none || at.empty()) continue;
    const auto [entry, is_new] = by_label.try_emplace(timeline[event].label);
    if (is_new) {
      const std::string name = without_counter(timeline.trace().name(entry->first));
      entry.value() = name.empty() || wrappers.contains(name) ? nullptr : &found[name];
    }
    if (entry->second == nullptr) continue;
    entry->second->push_back(at);
    enclosed_until_ns = at.end_ns;
  }
  return found;
}

/// Whether the loop has phases of its own to show.
bool has_parts(const Rank& rank, const NamedRanges& inner) {
  const Steps& steps = rank.steps;
  return !steps.sequences.empty() || !steps.interludes.empty() ||
         steps.source == StepSource::optimizer ||
         !rank.timeline.scopes(steps.thread, {Role::backward}).empty() ||
         std::ranges::any_of(
             inner, [&](const auto& row) { return covered_ns(row.second, steps.steady) > 0; });
}

}  // namespace

NamedRanges phases_of_users_ranges(const Rank& rank) {
  const Interval steady = rank.steps.steady;
  std::set<std::string> wrappers;
  NamedRanges found = outermost_ranges(rank, wrappers);
  for (int depth = 0; depth < kMostWrappers; ++depth) {
    const auto wrapper = std::ranges::find_if(found, [&](const auto& row) {
      return ratio(covered_ns(row.second, steady), steady.duration_ns()) >= kNearlyAll;
    });
    // Beside another range that takes some time, it is one of the run's parts.
    if (wrapper == found.end() || std::ranges::any_of(found, [&](const auto& row) {
          return row.first != wrapper->first &&
                 covered_ns(row.second, rank.run()) > steady.duration_ns() / 20;
        }))
      break;
    wrappers.insert(wrapper->first);
    NamedRanges inner = outermost_ranges(rank, wrappers);
    if (!has_parts(rank, inner)) break;
    found = std::move(inner);
  }
  if (found.size() <= kMostRangePhases) return found;
  std::vector<std::pair<int64_t, std::string>> by_time;
  for (const auto& [name, ranges] : found)
    by_time.emplace_back(covered_ns(ranges, rank.run()), name);
  std::ranges::sort(by_time, std::greater());
  for (const auto& [ns, name] : std::span(by_time).subspan(kMostRangePhases)) found.erase(name);
  return found;
}

}  // namespace gapscope::analyzers
