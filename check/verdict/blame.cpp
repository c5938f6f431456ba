#include "check/verdict/blame.h"

#include <cmath>
#include <set>

#include "analyzers/diff/line_matching.h"
#include "experiment/statistics.h"

namespace gapscope::check {
namespace {

using analyzers::Category;
using analyzers::Ledger;
using analyzers::SourceLocation;

constexpr size_t kMostLines = 5;

/// Gives the base's lines the places that they have in the head.
class LineMap {
 public:
  LineMap(const std::set<SourceLocation>& base, const std::set<SourceLocation>& head)
      : matches_(analyzers::match_lines({base.begin(), base.end()}, {head.begin(), head.end()})) {
    matches_[{}] = {};
  }

  /// Leaves out the lines that the head does not have.
  template <typename Amount>
  [[nodiscard]] std::map<SourceLocation, Amount> moved(
      const std::map<SourceLocation, Amount>& lines) const {
    std::map<SourceLocation, Amount> in_head;
    for (const auto& [place, amount] : lines) {
      if (const auto match = matches_.find(place); match != matches_.end())
        in_head[match->second] = amount;
    }
    return in_head;
  }

 private:
  std::map<SourceLocation, SourceLocation> matches_;
};

template <typename Lines>
void add_places(std::set<SourceLocation>& places, const Lines& lines) {
  for (const auto& [place, amount] : lines) places.insert(place);
}

std::set<SourceLocation> places_of(const std::vector<LineTimes>& runs) {
  std::set<SourceLocation> places;
  for (const LineTimes& run : runs) add_places(places, run);
  return places;
}

std::set<SourceLocation> places_of(const CountingRun& counting_run) {
  std::set<SourceLocation> places;
  add_places(places, counting_run.timing.lines);
  for (const auto& [counter, count] : counting_run.counts) add_places(places, count.lines);
  for (const auto& [counter, count] : counting_run.other_counts) add_places(places, count.lines);
  return places;
}

template <typename Key, typename Value>
Value value_at(const std::map<Key, Value>& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? Value{} : found->second;
}

LineGrowth growth_of(const SourceLocation& place, const std::vector<LineTimes>& base,
                     const std::vector<LineTimes>& head) {
  Ledger before;
  Ledger after;
  std::vector<double> growths_ns;
  for (size_t run = 0; run < base.size(); ++run) {
    const Ledger first = value_at(base[run], place);
    const Ledger second = value_at(head[run], place);
    before += first;
    after += second;
    growths_ns.push_back(static_cast<double>(second.total_ns() - first.total_ns()));
  }
  const Category category = std::ranges::max(all_values<Category>(), {}, [&](Category each) {
    return each == Category::profiler ? INT64_MIN : after[each] - before[each];
  });
  return {place, category, before.total_ns() / std::ssize(base),
          after.total_ns() / std::ssize(base), experiment::trimmed_mean(growths_ns, 0.95).low > 0};
}

void add_changes(const std::map<Counter, Count>& base, const std::map<Counter, Count>& head,
                 const LineMap& map, bool are_of_other_loops, std::vector<CountChange>& changes) {
  for (const Counter counter : all_values<Counter>()) {
    const Count before = value_at(base, counter);
    const Count after = value_at(head, counter);
    const double change = after.per_step - before.per_step;
    // What one side never does is a change, however seldom the other does it.
    const bool is_new = before.per_step == 0 || after.per_step == 0;
    const double margin = is_new ? 0 : std::hypot(before.margin, after.margin);
    const double rounding = 1e-9 * std::max(before.per_step, after.per_step);
    CountChange& entry = changes.emplace_back(counter, before.per_step, after.per_step,
                                              std::abs(change) > margin + rounding);
    entry.is_of_other_loops = are_of_other_loops;
    if (!entry.has_grown()) continue;
    const std::map<SourceLocation, double> earlier = map.moved(before.lines);
    double most = 0;
    for (const auto& [place, amount] : after.lines) {
      if (const double growth = amount - value_at(earlier, place); growth > most) {
        most = growth;
        entry.place = place;
      }
    }
  }
}

}  // namespace

std::vector<LineGrowth> lines_that_grew(const std::vector<LineTimes>& base,
                                        const std::vector<LineTimes>& head) {
  const std::set<SourceLocation> places = places_of(head);
  const LineMap map(places_of(base), places);
  std::vector<LineTimes> moved;
  for (size_t run = 0; run < std::min(base.size(), head.size()); ++run)
    moved.push_back(map.moved(base[run]));
  if (moved.empty()) return {};
  std::vector<LineGrowth> lines;
  lines.reserve(places.size());
  for (const SourceLocation& place : places) lines.push_back(growth_of(place, moved, head));
  const auto growth_ns = [](const LineGrowth& line) { return line.head_ns - line.base_ns; };
  std::ranges::stable_sort(lines, std::greater(), growth_ns);
  const int64_t least_ns = lines.empty() ? 0 : std::max<int64_t>(0, growth_ns(lines.front()) / 10);
  std::erase_if(lines, [&](const LineGrowth& line) { return growth_ns(line) <= least_ns; });
  lines.resize(std::min(lines.size(), kMostLines));
  return lines;
}

std::optional<PhaseGrowth> phase_that_grew(const std::vector<PhaseTimes>& base,
                                           const std::vector<PhaseTimes>& head, double growth_ns) {
  const size_t runs = std::min(base.size(), head.size());
  if (runs < 2) return {};
  std::optional<PhaseGrowth> most;
  double most_ns = growth_ns / 3;
  for (const auto& [name, first_ns] : head.front()) {
    PhaseGrowth phase{name};
    std::vector<double> growths_ns;
    for (size_t run = 0; run < runs; ++run) {
      const int64_t before_ns = value_at(base[run], name);
      const int64_t after_ns = value_at(head[run], name);
      phase.base_ns += before_ns / static_cast<int64_t>(runs);
      phase.head_ns += after_ns / static_cast<int64_t>(runs);
      growths_ns.push_back(static_cast<double>(after_ns - before_ns));
    }
    const Estimate growth = experiment::trimmed_mean(growths_ns, 0.95);
    if (growth.low > 0 && growth.expected > most_ns && growth.expected < 2 * growth_ns) {
      most_ns = growth.expected;
      most = std::move(phase);
    }
  }
  return most;
}

std::vector<CountChange> count_changes(const CountingRun& base, const CountingRun& head) {
  if ((base.timing.steps == 0) != (head.timing.steps == 0)) return {};
  const LineMap map(places_of(base), places_of(head));
  std::vector<CountChange> changes;
  add_changes(base.counts, head.counts, map, false, changes);
  if (!base.other_counts.empty() && !head.other_counts.empty())
    add_changes(base.other_counts, head.other_counts, map, true, changes);
  return changes;
}

}  // namespace gapscope::check
