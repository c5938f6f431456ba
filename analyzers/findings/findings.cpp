#include "analyzers/findings/findings.h"

#include "analyzers/findings/compiled_kernels.h"
#include "analyzers/findings/compiling.h"
#include "analyzers/findings/finders.h"

namespace gapscope::analyzers {
namespace {

/// The specific come first, and claim their operators before the general see them.
constexpr std::array kFinders = {find_recompiles,
                                 find_gc_pauses,
                                 find_data_loading,
                                 find_blocking_io,
                                 find_repeated_conversions,
                                 find_list_conversions,
                                 find_too_many_threads,
                                 find_slow_kernels,
                                 find_float64,
                                 find_small_copies,
                                 find_pageable_copies,
                                 find_hidden_syncs,
                                 find_per_parameter_optimizer,
                                 find_graph_breaks,
                                 find_large_pytrees,
                                 find_operator_loops,
                                 find_small_jits,
                                 find_tiny_operators,
                                 find_fusable_chains,
                                 find_launch_bound,
                                 find_slow_user_code};

}  // namespace

Findings findings_of(const Evidence& evidence) {
  if (evidence.rank.steady.empty()) return {};
  FindingContext context(evidence);
  for (const auto find : kFinders) find(context);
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

}  // namespace gapscope::analyzers
