#include "analyzers/results/compiles.h"

#include <algorithm>

#include "analyzers/results/sums.h"

namespace gapscope::analyzers {

void CompiledFunction::add(const RecompileReason& reason) {
  const auto known = std::ranges::find(reasons, reason.text, &RecompileReason::text);
  if (known == reasons.end()) return reasons.push_back(reason);
  known->count += reason.count;
}

CompiledFunction& CompiledFunction::operator+=(const CompiledFunction& other) {
  count += other.count;
  duration_ns += other.duration_ns;
  steady_count += other.steady_count;
  steady_ns += other.steady_ns;
  for (const auto& [phase, ns] : other.phases_ns) phases_ns[phase] += ns;
  for (const RecompileReason& reason : other.reasons) add(reason);
  return *this;
}

Compiles& Compiles::operator+=(const Compiles& other) { return add_fields(*this, other); }

}  // namespace gapscope::analyzers
