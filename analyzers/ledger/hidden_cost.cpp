#include "analyzers/ledger/hidden_cost.h"

#include <utility>

#include "base/numbers.h"

namespace gapscope::analyzers {

void charge_hidden_cost(int64_t all_ns, Charges& charges) {
  if (all_ns <= 0) return;
  Ledger ledger;
  for (const auto& [cause, ns] : charges.ns) ledger[category_of(cause.activity)] += ns;
  const double share =
      std::min(ratio(all_ns - ledger[Category::profiler], ledger[Category::framework_overhead]),
               kMostHiddenCost);
  if (share <= 0) return;
  for (const auto& [cause, ns] : std::exchange(charges.ns, {})) {
    const int64_t hidden_ns =
        category_of(cause.activity) == Category::framework_overhead ? scaled(ns, share) : 0;
    charges.add(cause, ns - hidden_ns);
    charges.add({Activity::profiler, cause.site, cause.outer_operator}, hidden_ns);
  }
  Ledger& outside = charges.outside_windows;
  const int64_t moved_ns = scaled(outside[Category::framework_overhead], share);
  outside[Category::framework_overhead] -= moved_ns;
  outside[Category::profiler] += moved_ns;
}

}  // namespace gapscope::analyzers
