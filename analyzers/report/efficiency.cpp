#include "analyzers/report/efficiency.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "analyzers/calls/module_calls.h"
#include "analyzers/results/sums.h"
#include "base/numbers.h"
#include "frameworks/devices/kernel_names.h"
#include "frameworks/libraries/name_stack.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr double kPerGiga = 1e-9;

KernelTotals multiplied(KernelTotals totals, double factor) {
  for_each_field<KernelTotals>([&](const char*, auto member) { totals.*member *= factor; });
  return totals;
}

class EfficiencyTally {
 public:
  EfficiencyTally(const Rank& rank, const Operations& operations, const KernelCosts& costs,
                  double factor)
      : rank_(&rank),
        trace_(&rank.timeline.trace()),
        ops_(operations.all),
        costs_(&costs),
        factor_(factor),
        names_(rank.timeline),
        calls_(names_.calls_on(rank.steps.thread)),
        cursor_(calls_),
        module_of_(ops_.size()) {}

  void add(OperationIndex index) {
    const Operation& op = ops_[index];
    const OperationCost& cost = costs_->all[index];
    module_of_[index] = op.phase != Phase::backward  ? cursor_.at(op.at.start_ns)
                        : op.forward != kNoOperation ? module_of_[op.forward]
                                                     : std::nullopt;
    if (op.on_device() != costs_->roofline.is_of_gpu ||
        ((op.kernel_ns <= 0 || crosses_bus(*rank_, op)) && cost.products.empty()))
      return;
    KernelTotals whole;
    for (const Product& product : cost.products) add_fields(whole, add_product(op, product));
    const auto rest_ns = static_cast<double>(op.kernel_ns - cost.product_ns());
    if (cost.products.empty() || rest_ns > 0.1 * whole.ns) {
      const KernelTotals rest = kernel_totals(rest_ns, 0, cost.bytes, "float32", {});
      add_row(op, {shown_name(*trace_, op), ""}, rest);
      add_fields(whole, rest);
    }
    add_fields(sum_.kernels, whole);
    if (const std::optional<ModuleId> module = module_of_[index])
      add_fields(by_module_[*module], whole);
    if (op.is_dispatch) add_scopes(op, whole);
  }

  Efficiency finish() && {
    for (const auto& [module, totals] : by_module_) {
      for (const ModuleKey& key : enclosing_modules(names_.path_of(module)))
        add_fields(sum_.modules[key], totals);
    }
    for (const auto& [label, function] : functions_) add_scopes_of(function);
    const Roofline& roofline = costs_->roofline;
    const auto main =
        std::ranges::max_element(ns_by_type_, {}, [](const auto& row) { return row.second; });
    const auto [dtype, arithmetic] =
        main != ns_by_type_.end() ? main->first
                                  : std::pair(std::string("float32"), frameworks::Arithmetic{});
    const double devices = roofline.is_of_gpu ? roofline.units : 1;
    const double peak = roofline.flops_per_ns(dtype, arithmetic);
    const bool is_tf32 = peak > roofline.flops_per_ns(dtype);
    const bool lacks_type = peak == 0 && roofline.flops_per_ns("float32") > 0;
    sum_.peak = {devices * peak, devices * roofline.bytes_per_ns(1e12),
                 main == ns_by_type_.end() ? ""
                 : is_tf32                 ? "tf32"
                                           : dtype,
                 lacks_type ? "the peak in " + dtype + " is not known" : roofline.source()};
    return std::move(sum_);
  }

 private:
  /// A compiled function, and the single kernels that were seen of it.
  struct Function {
    double ns = 0;
    double seen_ns = 0;
    std::map<DetailId, std::pair<double, double>> kernels;  // their calls, and their time
  };

  [[nodiscard]] KernelTotals kernel_totals(double ns, double flops, double bytes,
                                           std::string_view dtype,
                                           frameworks::Arithmetic arithmetic) const {
    KernelTotals totals{.calls = 1, .ns = ns};
    if (bytes > 0) {
      totals = {1,
                ns,
                ns,
                flops * kPerGiga,
                bytes * kPerGiga,
                costs_->roofline.computing_ns(flops, dtype, arithmetic),
                costs_->roofline.moving_ns(bytes)};
      // What seems faster than the peak, as attention under a causal mask, must not make up for
      // others.
      const double excess = std::max(1.0, totals.arithmetic_ns / std::max(ns, 1.0));
      totals.arithmetic_ns /= excess;
      totals.memory_ns /= excess;
      totals.least_ns = std::min(ns, std::max(totals.arithmetic_ns, totals.memory_ns));
    }
    return multiplied(totals, factor_);
  }

  OperatorEfficiency& add_row(const Operation& op, const std::pair<std::string, std::string>& key,
                              const KernelTotals& totals) {
    OperatorEfficiency& row = sum_.operators[key];
    add_fields(row.totals, totals);
    const FrameId site =
        ops_[op.forward != kNoOperation ? op.forward : static_cast<size_t>(&op - ops_.data())]
            .call_site.site;
    if (row.place.empty() && is_set(site)) row.place = {location_of(*trace_, site)};
    return row;
  }

  KernelTotals add_product(const Operation& op, const Product& product) {
    const frameworks::ProductCost cost = product.cost.value_or(frameworks::ProductCost{});
    const KernelTotals totals = kernel_totals(static_cast<double>(product.ns), cost.flops,
                                              cost.bytes, cost.dtype, product.arithmetic);
    // A compiled program may only move data.
    if (!product.cost || cost.flops > 0) add_fields(sum_.products, totals);
    if (cost.flops > 0) ns_by_type_[{cost.dtype, product.arithmetic}] += product.ns;
    const auto [kernel, is_new] = kernel_names_.try_emplace(product.kernel);
    if (is_new && is_set(product.kernel))
      kernel->second = frameworks::readable_kernel_name(trace_->name(product.kernel));
    const std::string name = product.event == op.event
                                 ? shown_name(*trace_, op)
                                 : std::string(trace_->name(rank_->timeline[product.event].label));
    OperatorEfficiency& row =
        add_row(op, {name, product.cost ? cost.shapes : kernel->second}, totals);
    row.shapes = cost.shapes;
    row.kernel = kernel->second;
    return totals;
  }

  void add_scopes(const Operation& op, const KernelTotals& whole) {
    Function& function = functions_[op.label];
    function.ns += whole.ns;
    for (const EventIndex inner : op.events) {
      if (rank_->timeline.label(inner).kind != EventKind::api) continue;
      for (const WorkIndex work : rank_->graph.launched_by(inner)) {
        const Event& kernel = rank_->timeline[rank_->graph[work].event];
        if (trace_->kind(kernel) != EventKind::kernel || trace_->details[kernel.detail].bytes <= 0)
          continue;
        const auto ns = static_cast<double>(kernel.duration_ns);
        function.seen_ns += ns;
        ++function.kernels[kernel.detail].first;
        function.kernels[kernel.detail].second += ns;
      }
    }
  }

  void add_scopes_of(const Function& function) {
    for (const auto& [detail, seen] : function.kernels) {
      const auto scope =
          frameworks::named_scope_of(text_attribute(*trace_, {.detail = detail}, "operation"));
      if (!scope || seen.second <= 0) continue;
      const auto flops = static_cast<double>(
          std::max<int64_t>(0, integer_attribute(*trace_, detail, "flops").value_or(0)));
      const KernelTotals one =
          kernel_totals(seen.second / seen.first, flops,
                        static_cast<double>(trace_->details[detail].bytes), "float32", {});
      for (const ModuleKey& key : enclosing_modules(scope->path))
        add_fields(sum_.modules[key],
                   multiplied(one, seen.first * function.ns / function.seen_ns / factor_));
    }
  }

  const Rank* rank_;
  const Trace* trace_;
  std::span<const Operation> ops_;
  const KernelCosts* costs_;
  /// From the sample to the steady state.
  double factor_;
  ModuleNames names_;
  std::vector<ModuleCall> calls_;
  ModuleCursor cursor_;
  std::vector<std::optional<ModuleId>> module_of_;
  std::map<ModuleId, KernelTotals> by_module_;
  std::map<LabelId, Function> functions_;
  std::map<LabelId, std::string> kernel_names_;
  std::map<std::pair<std::string, frameworks::Arithmetic>, int64_t> ns_by_type_;
  Efficiency sum_;
};

}  // namespace

Efficiency efficiency_of(const Rank& rank, const Operations& operations, const KernelCosts& costs,
                         const StepTimes& step_times) {
  if (operations.all.empty() || rank.steady.empty()) return {};
  const bool serves = rank.steps.is_service();
  const std::span<const Interval> left_out =
      serves ? std::span<const Interval>() : std::span(step_times.apart);
  // A window inside an evaluation adds no operator, and so must not count as a part of a step.
  const auto own_ns = [&](Interval at) { return at.duration_ns() - covered_ns(left_out, at); };
  double sampled_steps = 0;
  int64_t sampled_own_ns = 0;
  for (const SampledStretch& stretch : operations.stretches) {
    sampled_steps += static_cast<double>(stretch.steps_in_whole) *
                     ratio(own_ns(stretch.at), own_ns(stretch.whole));
    sampled_own_ns += own_ns(stretch.at);
  }
  if (sampled_steps <= 0) return {};
  const double factor = static_cast<double>(rank.steps.count) / sampled_steps;
  EfficiencyTally tally(rank, operations, costs, factor);
  for (OperationIndex index = 0; index < operations.all.size(); ++index) {
    if (!any_holds(left_out, operations.all[index].at.start_ns)) tally.add(index);
  }
  Efficiency efficiency = std::move(tally).finish();
  efficiency.steps = static_cast<double>(rank.steps.count);
  efficiency.extrapolated_steps = operations.has_whole_steps ? 0 : efficiency.steps;
  efficiency.steps_ns =
      static_cast<double>(rank.steady.duration_ns() - covered_ns(step_times.apart, rank.steady));
  // Where steps differ, the sampled ones took no less than their kernels, and no more than they
  // did.
  if (!costs.roofline.is_of_gpu && !serves && rank.graph.work().empty()) {
    const double sampled_ns = static_cast<double>(sampled_own_ns) * factor;
    efficiency.steps_ns = std::min(std::max(efficiency.steps_ns, efficiency.kernels.ns),
                                   std::max(sampled_ns, efficiency.kernels.ns));
  }
  return efficiency;
}

}  // namespace gapscope::analyzers
