#include "analyzers/diff/phase_changes.h"

#include "analyzers/diff/run_coverage.h"
#include "base/numbers.h"

namespace gapscope::analyzers {

std::vector<PhaseChange> phase_changes(const Report& before, const Report& after) {
  if (!phases_cover_run(before) || !phases_cover_run(after)) return {};
  std::map<std::string, PhaseChange> by_name;
  const auto add = [&](const Report& report, Ledger Change::*ledger, double PhaseChange::*count) {
    const int64_t ranks = std::ssize(report.ranks);
    for (const auto& [name, phase] : report.phases) {
      PhaseChange& change = by_name[name];
      change.name = name;
      change.*count = ratio(phase.count, ranks);
      for (const Category category : all_values<Category>())
        (change.*ledger)[category] = phase.ledger[category] / ranks;
    }
  };
  add(before, &Change::before, &PhaseChange::count_before);
  add(after, &Change::after, &PhaseChange::count_after);
  std::vector<PhaseChange> changes;
  changes.reserve(by_name.size());
  int64_t delta_ns = 0;
  for (const auto& [name, change] : by_name) {
    changes.push_back(change);
    delta_ns += change.delta_ns();
  }
  std::ranges::stable_sort(changes, std::greater(), [&](const PhaseChange& change) {
    return delta_ns < 0 ? -change.delta_ns() : change.delta_ns();
  });
  return changes;
}

}  // namespace gapscope::analyzers
