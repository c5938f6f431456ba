// Graph breaks that split a compiled function into several, with eager operators between them.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"
#include "frameworks/frameworks.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kMostReasons = 2;

/// What runs only because of the breaks.
struct Pieces {
  /// Each call of compiled code that resumes after a break.
  OperationIndices calls;
  /// The eager operators before such a call, and in the functions that break.
  OperationIndices eager;
};

Pieces pieces_of(const FindingContext& context, const LineKeys& breaks) {
  std::set<std::pair<StringId, std::string_view>> functions;
  for (const auto& [where, count] : context.compiles.graph_breaks)
    functions.emplace(context.line_key(where.first).file, where.first.function);
  const auto is_broken = [&](const Operation& op) {
    const Frame& frame = context.trace.frames[op.call_site.site];
    return breaks.contains(op.line_key) ||
           functions.contains({frame.file, context.trace.strings[frame.function]});
  };
  Pieces pieces;
  OperationIndex last_call = kNoOperation;
  std::set<OperationIndex> eager;
  for (const OperationIndex index :
       context.select([](const Operation& op) { return op.phase == Phase::forward; })) {
    const Operation& op = context.ops[index];
    const bool follows = last_call != kNoOperation && context.ops[last_call].step == op.step;
    if (is_broken(op) && !op.is_compiled) eager.insert(index);
    if (is_broken(op) && op.is_compiled && follows) {
      pieces.calls.push_back(index);
      for (OperationIndex between = last_call + 1; between < index; ++between)
        if (!context.explained[between]) eager.insert(between);
    }
    if (op.is_compiled) last_call = index;
  }
  pieces.eager.assign(eager.begin(), eager.end());
  return pieces;
}

bool runs_in_steps(const FindingContext& context, const SourceLocation& place) {
  const LineKey line_key = context.line_key(place);
  return std::ranges::any_of(context.ops, [&](const Operation& op) {
    const Frame& frame = context.trace.frames[op.call_site.site];
    return op.line_key == line_key ||
           (frame.file == line_key.file && context.trace.strings[frame.function] == place.function);
  });
}

void find_graph_breaks(FindingContext& context) {
  Candidate candidate{.kind = FindingKind::graph_break, .category = Category::framework_overhead};
  bool only_limits = true;
  for (const auto& [where, count] : context.compiles.graph_breaks) {
    if (!runs_in_steps(context, where.first)) continue;
    only_limits = only_limits && frameworks::is_recompile_limit(where.second);
    candidate.line_keys.insert(context.line_key(where.first));
    if (candidate.evidence.size() < kMostReasons)
      candidate.evidence.push_back(fmt::format("Line {}: {}.", where.first.line, where.second));
  }
  if (candidate.line_keys.empty()) return;
  // Nothing on that line can be moved out: the whole function changed too often.
  if (only_limits)
    candidate.advice = usual_advice(FindingKind::recompiles, context.framework_for_advice);
  const Pieces pieces = pieces_of(context, candidate.line_keys);
  std::vector<OperationSaving> savings(context.ops.size());
  for (const OperationIndex index : pieces.calls) savings[index].overhead = {0.7, 0.95, 1};
  const double resuming =
      ratio(std::ssize(pieces.calls), std::ssize(context.select(&Operation::is_compiled)));
  const Fix guards = reducing_overhead_around(context, Estimate{0.7, 0.95, 1} * resuming);
  // Where some of it is compiled already, the rest would join that call at no cost.
  candidate.fix = together({fix_from_savings(context, savings), guards,
                            compiling(context, pieces.eager, pieces.calls.empty() ? 1 : 0)});
  candidate.summary = fmt::format(
      "Graph breaks cost {} more calls of compiled code and {} eager operators a step",
      context.count_per_step(pieces.calls.size()), context.count_per_step(pieces.eager.size()));
  candidate.explains = pieces.calls;
  candidate.explains.insert(candidate.explains.end(), pieces.eager.begin(), pieces.eager.end());
  context.propose(std::move(candidate));
}

}  // namespace

template <>
Finder finder<FindingKind::graph_break>() {
  return {
      .find = find_graph_breaks, .turn = 140, .advice = "Move this out of the compiled function."};
}

}  // namespace gapscope::analyzers
