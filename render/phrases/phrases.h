// The words that several outputs share: the headline of a report, which JSON and the viewer repeat,
// and the short name of a line, which diffs and checks need too. A sentence that only one section
// says stays in that section's file.
#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "analyzers/results/report.h"

namespace gapscope::render {

/// "train.py:88", with as much of the path as tells the report's files apart.
class LocationNamer {
 public:
  explicit LocationNamer(const analyzers::Report& report);
  explicit LocationNamer(std::set<std::string> files) : files_(std::move(files)) {}
  /// Empty for an unknown place.
  std::string operator()(const analyzers::SourceLocation& place) const;

 private:
  std::set<std::string> files_;
};

/// Whether the phases say more than that there was a set-up and a loop.
bool shows_phases(const analyzers::Report& report);

/// "84 s after the imports: 300 optimizer steps, 190 ms each (3 batches), 4 evaluations."
std::string steps_phrase(const analyzers::Report& report);

/// "Overhead-bound: ..."
std::string verdict_phrase(const analyzers::Report& report);

/// Both of these.
std::string speed_phrase(const analyzers::Report& report);

/// "80% compute, 20% overhead", as shares of the part itself.
std::string main_categories(const analyzers::Ledger& cost);

/// The entries of a map of ledgers or sums, the costliest first.
template <typename Map, typename Cost>
auto costliest_first(const Map& map, Cost cost_ns) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(),
                           [&](const auto* e) { return std::invoke(cost_ns, e->second); });
  return entries;
}

}  // namespace gapscope::render
