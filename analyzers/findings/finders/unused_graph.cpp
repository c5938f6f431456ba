// Operators that record a graph for gradients, where no backward pass follows.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// Of the overhead in autograd; its dispatch key is still passed.
constexpr Estimate kGraphsShareOfAutograd{0.5, 0.8, 1};
/// The allocator gives back what is free at the top of its heap beyond twice its largest block.
constexpr double kResultsKeptByAllocator = 4;
/// Samples show the giving back of pages, but not their faults, which take about this much longer.
constexpr double kFaultingTimesFreeing = 4;

/// Only where the sample would have shown a backward pass: before an update, or with none in the
/// whole run.
OperationIndices without_backward_pass(const FindingContext& context) {
  const Timeline& timeline = context.rank.timeline;
  const bool never_trains =
      context.trace.capture.source == "gapscope" &&
      std::ranges::none_of(timeline.threads(context.rank.steps.process), [&](TrackId thread) {
        return !timeline.scopes(thread, {Role::backward}).empty() ||
               !timeline.outermost(thread, Role::backward).empty();
      });
  std::map<uint32_t, int64_t> last_update_ns;
  std::map<LineKey, int64_t> balance;
  for (const Operation& op : context.ops) {
    if (op.phase == Phase::optimizer) last_update_ns[op.step] = op.at.start_ns;
    // Its forward pass lies in an earlier step, as a generator's may, so others' backward passes
    // lie in later ones.
    if (op.phase == Phase::backward && op.correlation > 0 && op.forward == kNoOperation &&
        op.use == OperatorUse::matrix_product)
      return {};
    if (op.phase == Phase::backward && op.forward != kNoOperation &&
        context.ops[op.forward].step != op.step)
      return {};
    // A loss may be summed over several steps, or only some of a line's results be used.
    if (op.extends_graph) balance[op.line_key] += op.has_backward ? -1 : 1;
  }
  return context.select([&](const Operation& op) {
    const bool is_sure = never_trains || (last_update_ns.contains(op.step) &&
                                          op.at.start_ns < last_update_ns[op.step]);
    return op.extends_graph && !op.has_backward && op.phase == Phase::forward && !op.is_compiled &&
           is_sure && balance[op.line_key] >= 0;
  });
}

void find_unused_graph(FindingContext& context) {
  const OperationIndices unused = without_backward_pass(context);
  if (unused.empty()) return;
  std::map<LineKey, std::pair<double, double>> calls;  // unused, and all that extend the graph
  for (const Operation& op : context.ops) calls[op.line_key].second += op.extends_graph ? 1 : 0;
  double bytes = 0;
  double largest = 0;
  for (const OperationIndex index : unused) {
    const Operation& op = context.ops[index];
    ++calls[op.line_key].first;
    bytes += op.computes() ? op.signature->output().bytes : 0;
    largest = std::max(largest, op.computes() ? op.signature->output().bytes : 0);
  }
  bytes /= context.operations.steps;
  KernelSavings savings(context);
  // Results that are all kept cannot share their memory, so they get fresh pages in each step.
  const std::optional<CpuRates>& cpu = context.costs.roofline.cpu;
  if (cpu && bytes > kResultsKeptByAllocator * largest) {
    const double freeing_ns =
        static_cast<double>(
            context.host_time(context.line_keys_with(Activity::allocator))[Activity::allocator]) /
        context.what_if.steps();
    const double fresh_share =
        std::min(1.0, kFaultingTimesFreeing * freeing_ns / (cpu->fresh_ns_per_byte * bytes));
    for (const OperationIndex index : unused) {
      const Operation& op = context.ops[index];
      const double fresh_ns =
          op.computes() ? fresh_share * cpu->fresh_ns_per_byte * op.signature->output().bytes : 0;
      savings.save(index, Estimate{0.3, 0.7, 1} *
                              std::min(fresh_ns, 0.75 * static_cast<double>(op.kernel_ns)));
    }
  }
  const bool shares_lines = std::ranges::any_of(calls, [](const auto& line) {
    return line.second.first > 0 && line.second.first < line.second.second;
  });
  const Fix recording{.host = [&context, calls](const HostCause& cause) {
    const auto line = calls.find(context.line_key(cause));
    return cause.activity == Activity::autograd && line != calls.end() && line->second.first > 0
               ? kGraphsShareOfAutograd * (line->second.first / line->second.second)
               : Estimate{};
  }};
  context.propose(
      {.kind = FindingKind::unused_graph,
       .category = Category::framework_overhead,
       .line_keys = context.line_keys_of(unused),
       .summary = fmt::format("{} operators a step record a graph that no backward pass follows",
                              context.count_per_step(unused.size())),
       .evidence = {fmt::format("It may keep {} of their results alive.",
                                byte_size(std::llround(bytes)))},
       .conditions = shares_lines ? "These lines also run for gradients, so do that only around "
                                    "the call whose result is detached or unused."
                                  : "",
       .fix = together({savings.fix(), recording})});
}

}  // namespace

template <>
Finder finder<FindingKind::unused_graph>() {
  return {.find = find_unused_graph,
          .turn = 125,
          .advice = "Turn gradients off for this code, if none is ever taken through its results."};
}

}  // namespace gapscope::analyzers
