#include "analyzers/findings/shared/compiling.h"

#include <fmt/format.h>
#include <memory>

#include "analyzers/findings/shared/compiled_kernels.h"
#include "base/disjoint_sets.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

using enum OperatorClass;

constexpr int64_t kTinyNs = 50 * kMicrosecondNs;
/// A dispatch of a whole function, or an operator that launches kernels, takes longer by nature.
constexpr int64_t kTinyDispatchNs = 300 * kMicrosecondNs;
/// A kernel on so few elements only sets up its loop.
constexpr double kFewElements = 1024;
constexpr int64_t kEagerOperatorNs = 3 * kMicrosecondNs;
constexpr double kCostliestPlainDispatchNs = 20'000;
/// Python between operators is glue as long as there is no more of it than this, per overhead.
constexpr double kMostGlue = 0.7;
/// With several times that, it is work of its own on the same line, as an environment's step is.
constexpr double kGlueFadesAt = 4;
constexpr size_t kMostRegions = 6;
/// In plain operators: starting a backward pass, and each operator of it with its share of a node.
constexpr double kBackwardPassCost = 15;
constexpr double kBackwardOperatorCost = 3;
/// An optimizer's step breaks its graph twice.
constexpr double kCallsOfCompiledOptimizer = 3;

/// Python looks at a value only between two compiled functions, or after the last.
bool splits_functions(const Operation& op) { return op.type == read && op.phase == Phase::forward; }

/// Compiled code still calls libraries for what it does not generate, only more directly.
Estimate overhead_compiled_away(const Operation& op) {
  if (splits_functions(op)) return {};
  const bool stays = op.type == product || op.type == batched || op.type == other;
  // A dispatched operator becomes part of the executable, whatever it is.
  if (op.is_dispatch) return {0.9, 0.99, 1};
  if (stays) return {0.3, 0.45, 0.6};
  return op.on_device() && op.computes() ? Estimate{0.55, 0.8, 0.95} : Estimate{0.9, 0.99, 1};
}

bool is_glue(Activity activity) {
  return activity == Activity::user_python || activity == Activity::conversion;
}

/// How much of the Python at a line goes with the calls that it makes.
double share_of_glue(const Ledger& there) {
  const int64_t python_ns = there[Category::user_code] + there[Category::transfer];
  const double glue =
      std::min(1.0, kMostGlue * ratio(there[Category::framework_overhead], python_ns));
  return glue * std::min(1.0, kGlueFadesAt * glue);
}

/// How many times the selected operations enter a phase.
double passes_of(const FindingContext& context, const OperationIndices& selected, Phase phase) {
  return static_cast<double>(std::ranges::count_if(selected, [&](OperationIndex index) {
    const std::vector<Operation>& ops = context.ops;
    return ops[index].phase == phase &&
           (index == 0 || ops[index - 1].phase != phase || ops[index - 1].step != ops[index].step);
  }));
}

/// Their overhead, counted in plain eager operators so that the machine's speed drops
/// out.
double overhead_in_operators(const FindingContext& context, const OperationIndices& selected) {
  double count = 0;
  bool all_dispatches = true;
  for (const OperationIndex index : selected) {
    count += context.ops[index].on_device() ? 2 : 1;
    all_dispatches = all_dispatches && context.ops[index].is_dispatch;
  }
  // In training the backward pass still has to be started, and its nodes to be called.
  if (takes_gradients_inside(context, selected)) {
    count += kBackwardPassCost * passes_of(context, selected, Phase::backward);
    for (const OperationIndex index : selected)
      count += context.ops[index].phase == Phase::backward ? kBackwardOperatorCost - 1 : 0;
  }
  if (!all_dispatches) return count;
  // One that is traced for a gradient costs many plain ones.
  const int64_t overhead_ns =
      context.host_ledger(context.line_keys_of(selected))[Category::framework_overhead];
  const double sampled_share = context.operations.steps / context.what_if.steps();
  return std::max(count,
                  static_cast<double>(overhead_ns) * sampled_share / kCostliestPlainDispatchNs);
}

/// What the calls of the compiled functions cost comes out of the operators' overhead, and where
/// there is not enough of that, out of what their kernels gain.
void pay_for_calls(const FindingContext& context, const OperationIndices& selected,
                   double functions, std::span<OperationSaving> savings) {
  size_t reads = 0;
  double kernels_ns = 0;
  for (const OperationIndex index : selected) {
    reads += splits_functions(context.ops[index]) ? 1U : 0U;
    kernels_ns += context.ops[index].on_device() ? 0 : savings[index].kernel_ns.expected;
  }
  const double loops = context.operations.steps / context.operations.rounds;
  const double calls = functions * loops;
  const double further_calls = calls > 0 ? std::max(0.0, static_cast<double>(reads) - calls) : 0;
  // Each loss that is trained on is a function of its own.
  const double calls_with_gradients = calls > 0 && context.operations.stores_gradients
                                          ? passes_of(context, selected, Phase::backward)
                                          : 0;
  const double plain_calls = std::max(0.0, calls - calls_with_gradients) + further_calls;
  const frameworks::Compiler compiler = context.framework.compiler();
  const double usual_cost =
      calls_with_gradients * compiler.call_cost_with_gradients + plain_calls * compiler.call_cost;
  const double count = overhead_in_operators(context, selected);
  for (const auto level : kEstimateLevels) {
    const double cost = usual_cost * Estimate{1.4, 1, 0.75}.*level;
    const double unpaid_ns = std::max(0.0, cost - count) * kEagerOperatorNs;
    for (const OperationIndex index : selected) {
      savings[index].overhead.*level *= std::max(0.0, 1 - cost / count);
      if (kernels_ns > 0)
        savings[index].kernel_ns.*level *= std::max(0.0, 1 - unpaid_ns / kernels_ns);
    }
  }
}

}  // namespace

Fix allocating_less(const FindingContext& context, double bytes) {
  double all_bytes = 0;
  for (const Operation& op : context.ops)
    all_bytes += op.computes() ? op.signature->output().bytes : 0;
  Fix fix = reducing_host_time(
      share_of(Estimate{0.6, 1, 1.1} * bytes, all_bytes), [](const HostCause& cause) {
        return cause.activity == Activity::allocator && cause.is_call_overhead();
      });
  fix.spares_caches = bytes / context.operations.steps >= kCacheSweepingBytes;
  return fix;
}

bool is_tiny(const FindingContext& context, const Operation& op) {
  if (op.on_device()) return op.typical_ns <= kTinyDispatchNs && op.kernel_ns <= 2 * op.typical_ns;
  if (!op.is_dispatch) return op.typical_ns <= kTinyNs;
  if (std::max(op.typical_ns, op.kernel_ns) <= kTinyDispatchNs) return true;
  if (op.is_compiled) return false;
  // Under a transformation, as for a gradient, even an operator on one number is traced at length.
  if (op.signature->largest().elements <= kFewElements) return true;
  const Ledger there = context.host_ledger({op.line_key});
  return there[Category::framework_overhead] >
         there[Category::compute] + there[Category::fusion_gap];
}

bool takes_gradients_inside(const FindingContext& context, const OperationIndices& selected) {
  return !context.operations.stores_gradients && passes_of(context, selected, Phase::backward) > 0;
}

Fix fix_from_savings(const FindingContext& context, std::span<const OperationSaving> savings) {
  const auto shared =
      std::make_shared<const OperationSavings>(context.rank, context.operations, savings);
  const auto of_host = [&context, shared](const HostCause& cause) {
    const Category category = category_of(cause.activity);
    if (cause.is_call_overhead()) return shared->of_overhead(cause);
    if (category == Category::compute || category == Category::fusion_gap)
      return shared->of_host_kernels(cause);
    const Estimate overhead = is_glue(cause.activity) ? shared->of_overhead(cause) : Estimate{};
    if (overhead.high == 0) return overhead;
    return overhead * share_of_glue(context.host_ledger({context.line_key(cause)}));
  };
  return {.host = of_host, .work = [shared](WorkIndex work) { return shared->of_work(work); }};
}

Fix compiling(const FindingContext& context, const OperationIndices& selected, double functions) {
  std::vector<OperationSaving> savings(context.ops.size());
  const bool reuses_pages = reuses_pages_when_compiled(context, selected);
  for (const OperationIndex index : selected) {
    const Operation& op = context.ops[index];
    savings[index].overhead = overhead_compiled_away(op);
    if (!op.is_compiled && reuses_pages) savings[index].kernel_ns = page_faults_ns(context, op);
    const bool has_few_elements =
        op.signature->known() && op.signature->largest().elements <= kFewElements;
    if (!op.on_device() && has_few_elements)
      savings[index].kernel_ns = savings[index].overhead * static_cast<double>(op.kernel_ns);
  }
  double unallocated_bytes = 0;
  for (const Chain& chain : context.chains) {
    if (!std::ranges::binary_search(selected, chain.members.front())) continue;
    add_fusion_saving(chain, savings);
    unallocated_bytes += static_cast<double>(chain.intermediates) *
                         context.ops[chain.members.front()].signature->output().bytes;
  }
  pay_for_calls(context, selected, functions, savings);
  return together({fix_from_savings(context, savings),
                   allocating_less(context, unallocated_bytes),
                   {.added_ns = storing_masks_ns(context, selected)}});
}

Fix reducing_overhead_around(const FindingContext& context, Estimate share) {
  LineKeys with_operators;
  for (const Operation& op : context.ops) with_operators.insert(op.line_key);
  return reducing_host_time(share, [&context, with_operators](const HostCause& cause) {
    return cause.is_call_overhead() && !with_operators.contains(context.line_key(cause));
  });
}

std::optional<Fix> compiling_everything(const FindingContext& context) {
  if (!context.framework.compiler().has_eager_code) return {};
  OperationIndices eager;
  std::set<uint32_t> steps;
  for (OperationIndex index = 0; index < context.ops.size(); ++index) {
    const Operation& op = context.ops[index];
    // Of a function that is known by nothing but its name, there is no telling whether it is eager.
    const bool may_be_compiled = op.is_compiled || (op.type == none && !op.signature->known());
    if (may_be_compiled || op.phase == Phase::loading ||
        context.trace.labels[op.label].kind != EventKind::op) {
      continue;
    }
    eager.push_back(index);
    if (op.phase != Phase::optimizer) steps.insert(op.step);
  }
  if (eager.empty()) return {};
  const double losses =
      context.operations.stores_gradients ? passes_of(context, eager, Phase::backward) : 0;
  const double calls = std::max(static_cast<double>(steps.size()), losses) +
                       kCallsOfCompiledOptimizer * passes_of(context, eager, Phase::optimizer);
  return compiling(context, eager, calls / context.operations.steps);
}

std::optional<Fix> capturing_a_graph(const FindingContext& context) {
  if (context.what_if.replay() == nullptr) return {};
  const Rank& rank = context.rank;
  const auto is_launched = [&rank](WorkIndex work) {
    const EventIndex call = rank.graph[work].launch;
    return call != kNoEvent && rank.timeline.label(call).role == Role::launch;
  };
  const auto launches =
      static_cast<double>(std::ranges::count_if(context.what_if.replay()->work(), is_launched));
  // Replaying a graph costs the host about as much as a few launches.
  const double kept = context.what_if.steps() / std::max(launches, 1.0);
  if (kept > 0.25) return {};
  const Estimate share{std::max(0.0, 0.8 - 4 * kept), 0.97 - 2 * kept, 1 - kept};
  // A line that hardly calls the framework does work of its own, which no graph holds.
  LineKeys own_work;
  for (const LineKey& line_key : context.line_keys_with(Activity::user_python)) {
    const Ledger there = context.host_ledger({line_key});
    if (is_set(line_key.file) &&
        ratio(there[Category::framework_overhead], there[Category::user_code]) < 1 / kGlueFadesAt)
      own_work.insert(line_key);
  }
  Fix fix = reducing_host_time(share, [&context, own_work](const HostCause& cause) {
    const bool is_python =
        cause.activity == Activity::user_python || cause.activity == Activity::unknown;
    return cause.is_call_overhead() || (is_python && cause.spacing == CallSpacing::brief &&
                                        !own_work.contains(context.line_key(cause)));
  });
  fix.work = [is_launched](WorkIndex work) {
    return WorkSaving{.gap = is_launched(work) ? Estimate{0, 0.3, 0.7} : Estimate{}};
  };
  return fix;
}

std::vector<OperationIndices> regions_of(const FindingContext& context,
                                         const OperationIndices& selected) {
  const std::vector<Operation>& ops = context.ops;
  std::vector<bool> is_selected(ops.size());
  for (const OperationIndex index : selected) is_selected[index] = true;
  std::map<LineKey, int64_t> surplus_ns;
  for (OperationIndex index = 0; index < ops.size(); ++index) {
    if (context.explained[index]) continue;
    surplus_ns[ops[index].line_key] +=
        is_selected[index] ? ops[index].typical_ns + 1 : -ops[index].typical_ns;
  }
  DisjointSets sets(ops.size());
  std::map<LineKey, OperationIndex> first_at;
  for (const OperationIndex index : selected) {
    is_selected[index] = surplus_ns[ops[index].line_key] > 0;
    if (!is_selected[index]) continue;
    sets.join(first_at.try_emplace(ops[index].line_key, index).first->second, index);
    if (index > 0 && is_selected[index - 1] && ops[index - 1].step == ops[index].step)
      sets.join(index - 1, index);
  }
  std::vector<std::pair<int64_t, OperationIndices>> found;
  for (OperationIndices& region : sets.groups()) {
    if (!is_selected[region.front()]) continue;
    const Ledger time = context.host_ledger(context.line_keys_of(region));
    if (context.could_matter(time[Category::framework_overhead]))
      found.emplace_back(-time[Category::framework_overhead], std::move(region));
  }
  std::ranges::sort(found);
  std::vector<OperationIndices> regions;
  for (auto& [order, region] : std::span(found).first(std::min(found.size(), kMostRegions)))
    regions.push_back(std::move(region));
  return regions;
}

std::string overhead_evidence(const FindingContext& context, const OperationIndices& selected) {
  const Ledger time = context.host_ledger(context.line_keys_of(selected));
  int64_t device_ns = 0;
  for (const OperationIndex index : selected)
    device_ns += context.ops[index].on_device() ? context.ops[index].kernel_ns : 0;
  const int64_t kernels_ns = time[Category::compute] + time[Category::fusion_gap] +
                             scaled(device_ns, context.what_if.steps() / context.operations.steps);
  std::string evidence = fmt::format(
      "The framework's overhead there is {}, and the kernels take {}.",
      context.time_per_step(time[Category::framework_overhead]), context.time_per_step(kernels_ns));
  if (context.operations.rounds > 1) {
    evidence += fmt::format(
        " Each step is one round of a loop; the saving is for compiling {} rounds as one call.",
        std::lround(context.operations.rounds));
  }
  return evidence;
}

}  // namespace gapscope::analyzers
