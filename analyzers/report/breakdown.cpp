#include "analyzers/report/breakdown.h"

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

void extend_operators_beyond_windows(Breakdown& breakdown, const Ledger& outside) {
  Ledger& no_operator = breakdown.operators[""];
  for (const Category category : outside.ranked()) {
    // What recording costs inside windows is not spent outside them.
    if (category == Category::profiler) continue;
    const double growth = ratio(outside[category], breakdown.ledger[category] - outside[category]);
    for (auto& [name, ledger] : breakdown.operators) {
      if (name.empty()) continue;
      const int64_t moved_ns = std::min(scaled(ledger[category], growth), no_operator[category]);
      ledger[category] += moved_ns;
      no_operator[category] -= moved_ns;
    }
  }
}

}  // namespace

Breakdown break_down(const Trace& trace, const Charges& charges) {
  Breakdown breakdown;
  std::map<FrameId, Ledger> by_site;
  for (const auto& [cause, ns] : charges.ns) {
    const Category category = category_of(cause.activity);
    breakdown.ledger[category] += ns;
    breakdown.activities[cause.activity] += ns;
    by_site[cause.site][category] += ns;
    breakdown.operators[std::string(trace.name(cause.outer_operator))][category] += ns;
  }
  for (const auto& [site, ledger] : by_site) breakdown.lines[location_of(trace, site)] += ledger;
  extend_operators_beyond_windows(breakdown, charges.outside_windows);
  return breakdown;
}

}  // namespace gapscope::analyzers
