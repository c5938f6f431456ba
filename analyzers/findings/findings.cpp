#include "analyzers/findings/findings.h"

#include "analyzers/findings/shared/compiled_kernels.h"
#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "frameworks/frameworks.h"

namespace gapscope::analyzers {

Findings findings_of(const RankAnalysis& analysis) {
  if (analysis.rank.steady.empty()) return {};
  FindingContext context(analysis);
  for (const Finder& each : finders_in_turn()) each.find(context);
  Findings findings = std::move(context.findings);
  findings.saw_operators = !context.ops.empty();
  findings.rank_by_saving();
  if (findings.ranked.size() > 1) findings.all_fixes_ns = context.saved_by_all_fixes_ns();
  if (const std::optional<Fix> fix = compiling_everything(context))
    findings.fully_compiled_ns = less_unforeseen_kernels(context, context.saved_ns(*fix));
  if (const std::optional<Fix> fix = capturing_a_graph(context))
    findings.cuda_graph_ns = context.saved_ns(*fix);
  return findings;
}

std::vector<Finding> stalls_of(const RankAnalysis& analysis) {
  FindingContext context(analysis);
  for (const Finder& each : finders_in_turn()) {
    if (each.needs_only_host) each.find(context);
  }
  return std::move(context.findings.ranked);
}

std::string general_advice(FindingKind kind) {
  return usual_advice(kind, frameworks::unknown_framework());
}

}  // namespace gapscope::analyzers
