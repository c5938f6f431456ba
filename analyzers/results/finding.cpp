#include "analyzers/results/finding.h"

#include <algorithm>

namespace gapscope::analyzers {
namespace {

void add(std::optional<Estimate>& sum, const std::optional<Estimate>& part) {
  if (part) sum = (Estimate(sum.value_or(Estimate{})) += *part);
}

}  // namespace

void Findings::rank_by_saving() {
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const Finding& finding) { return finding.saved_ns.expected; });
}

Findings& Findings::operator+=(const Findings& other) {
  // A lone finding is all of its rank's fixes.
  const auto all_of = [](const Findings& findings) {
    return findings.ranked.size() == 1 ? findings.ranked.front().saved_ns : findings.all_fixes_ns;
  };
  all_fixes_ns = all_of(*this);
  add(all_fixes_ns, all_of(other));
  add(fully_compiled_ns, other.fully_compiled_ns);
  add(cuda_graph_ns, other.cuda_graph_ns);
  saw_operators = saw_operators || other.saw_operators;
  // Several may have one kind and no line; they are paired in order.
  std::vector<Finding> unpaired = other.ranked;
  for (Finding& own : ranked) {
    const auto same = std::ranges::find_if(unpaired, [&](const Finding& finding) {
      return finding.kind == own.kind && finding.place == own.place;
    });
    if (same == unpaired.end()) continue;
    own.saved_ns += same->saved_ns;
    own.outside_ns += same->outside_ns;
    unpaired.erase(same);
  }
  ranked.insert(ranked.end(), unpaired.begin(), unpaired.end());
  rank_by_saving();
  if (ranked.size() < 2) all_fixes_ns.reset();
  const bool had_cleared = !cleared.empty();
  for (const ClearedSuspect& suspect : other.cleared) {
    if (!had_cleared || std::ranges::count(cleared, suspect.place, &ClearedSuspect::place) == 0)
      cleared.push_back(suspect);
  }
  return *this;
}

}  // namespace gapscope::analyzers
