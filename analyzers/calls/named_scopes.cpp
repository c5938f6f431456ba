#include "analyzers/calls/named_scopes.h"

#include <map>
#include <optional>
#include <utility>

#include "analyzers/calls/module_calls.h"
#include "base/numbers.h"
#include "frameworks/libraries/name_stack.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

/// Of one compiled function.
struct ScopeTally {
  /// On the run's critical path.
  int64_t cost_ns = 0;
  /// Of its single kernels, in a scope or not.
  int64_t seen_ns = 0;
  FlatMap<DetailId, int64_t> by_kernel;
};

std::map<LabelId, ScopeTally> tally_functions(const Rank& rank, const RunPath& path) {
  const Timeline& timeline = rank.timeline;
  const auto function_of = [&](const Work& work) {
    return timeline.call_site(work.launch).outer_operator;
  };
  FlatMap<DetailId, bool> is_single;
  std::map<LabelId, ScopeTally> functions;
  for (const Work& work : rank.graph.work()) {
    const Event& kernel = timeline[work.event];
    const auto [entry, is_new] = is_single.try_emplace(kernel.detail);
    if (is_new) entry.value() = !text_attribute(timeline.trace(), kernel, "hlo_op").empty();
    if (!entry->second) continue;
    ScopeTally& tally = functions[function_of(work)];
    tally.seen_ns += kernel.duration_ns;
    tally.by_kernel[kernel.detail] += kernel.duration_ns;
  }
  for (const RunPath::Launched& launched : path.launched_in(path.run())) {
    const auto found = functions.find(function_of(rank.graph[launched.segment.work]));
    if (found != functions.end() && launched.segment.activity == Activity::kernel)
      found->second.cost_ns += launched.segment.at.duration_ns();
  }
  return functions;
}

}  // namespace

Modules named_scopes_of(const Rank& rank, const RunPath& path) {
  const Trace& trace = rank.timeline.trace();
  Modules modules;
  // Only our recordings have kernels' name stacks.
  if (trace.capture.source != "gapscope") return modules;
  for (const auto& [function, tally] : tally_functions(rank, path)) {
    for (const auto& [detail, seen_ns] : tally.by_kernel) {
      const std::optional<frameworks::NamedScope> scope =
          frameworks::named_scope_of(text_attribute(trace, {.detail = detail}, "operation"));
      const int64_t ns = scaled(tally.cost_ns, ratio(seen_ns, tally.seen_ns));
      if (!scope || ns <= 0) continue;
      for (const ModuleKey& key : enclosing_modules(scope->path))
        (scope->is_backward ? modules[key].backward_ns : modules[key].forward_ns) += ns;
    }
  }
  return modules;
}

}  // namespace gapscope::analyzers
