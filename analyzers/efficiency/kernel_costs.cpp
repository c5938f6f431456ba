#include "analyzers/efficiency/kernel_costs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "base/numbers.h"
#include "base/strings.h"
#include "frameworks/frameworks.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

/// Far beyond the peak, the shapes are not what it computes with, as those of a sparse matrix.
constexpr double kMostTimesThePeak = 3;
/// Beyond any hardware.
constexpr double kMostPerNs = 1e8;
constexpr size_t kMostViewsAfterResult = 12;

double bytes_moved_by(const Operation& op) {
  if (!op.computes() || !op.signature->known()) return 0;
  double written = 0;
  for (const TensorSize& output : op.signature->outputs) written += output.bytes;
  if (op.use == OperatorUse::fill) return written;
  // Another profiler has no results' shapes, and a table is no measure of what is taken from it.
  if (op.use == OperatorUse::lookup) return op.signature->output_shapes.empty() ? 0 : 2 * written;
  double read = 0;
  for (const TensorSize& input : op.signature->inputs) read += input.bytes;
  return read +
         (op.type == OperatorClass::reduction && op.signature->output_shapes.empty() ? 0 : written);
}

class ProductFinder {
 public:
  ProductFinder(const Rank& rank, const Operations& operations)
      : rank_(&rank), timeline_(&rank.timeline), ops_(operations.all) {}

  std::vector<Product> products_of(OperationIndex index) {
    const Operation& op = ops_[index];
    std::vector<Product> products;
    for (size_t at = 0; at < op.events.size(); ++at) {
      const Event& event = (*timeline_)[op.events[at]];
      if (!has_formula(event.label)) continue;
      Product& product = products.emplace_back(
          Product{op.events[at], cost_of(event, index), op.on_device() ? 0 : event.duration_ns});
      std::vector<WorkIndex> work;
      for (; at + 1 < op.events.size() && (*timeline_)[op.events[at + 1]].start_ns < event.end_ns();
           ++at) {
        if (op.on_device() && timeline_->label(op.events[at + 1]).kind == EventKind::api)
          std::ranges::copy(rank_->graph.launched_by(op.events[at + 1]), std::back_inserter(work));
      }
      add_kernels(work, product);
    }
    if (!products.empty()) return products;
    if (std::optional<frameworks::ProductCost> cost =
            op.is_dispatch ? cost_of_program(op) : std::nullopt)
      products.push_back({op.event, std::move(cost), op.on_device() ? 0 : op.kernel_ns});
    // A kernel of a graph, or of a library that the framework does not know.
    std::vector<WorkIndex> work = op.work;
    if (products.empty())
      std::erase_if(work, [&](WorkIndex each) { return !is_product_kernel(each); });
    if (products.empty() && !work.empty()) products.push_back({op.event});
    if (!products.empty()) add_kernels(work, products.front());
    return products;
  }

 private:
  bool has_formula(LabelId label) {
    const auto [entry, is_new] = has_formula_.try_emplace(label);
    if (is_new) {
      entry.value() = timeline_->trace().labels[label].kind == EventKind::op &&
                      frameworks::traits_of_operator(timeline_->trace().name(label)).has_formula;
    }
    return entry->second;
  }

  [[nodiscard]] bool is_product_kernel(WorkIndex work) const {
    const Role role = timeline_->label(rank_->graph[work].event).role;
    return role == Role::matmul || role == Role::convolution || role == Role::attention;
  }

  void add_kernels(std::span<const WorkIndex> work, Product& product) {
    std::pair<bool, int64_t> longest{false, -1};
    for (const WorkIndex each : work) {
      const Event& kernel = (*timeline_)[rank_->graph[each].event];
      product.ns += kernel.duration_ns;
      const std::pair weight(is_product_kernel(each), kernel.duration_ns);
      if (weight <= longest) continue;
      longest = weight;
      product.kernel = kernel.label;
    }
    if (work.empty()) return;
    const auto [entry, is_new] = arithmetic_.try_emplace(product.kernel);
    if (is_new) entry.value() = frameworks::arithmetic_of(timeline_->trace().name(product.kernel));
    product.arithmetic = entry->second;
  }

  /// Where results have no shapes, the next operator's first argument may be this one's result.
  std::optional<frameworks::ProductCost> cost_of(const Event& event, OperationIndex index) {
    const Trace& trace = timeline_->trace();
    DetailId next{};
    const size_t end = std::min(ops_.size(), index + kMostViewsAfterResult);
    for (++index; !is_set(trace.details[event.detail].output_shapes) && index < end; ++index) {
      if (ops_[index].computes() &&
          (ops_[index].signature->input(0).sizes.size() > 1 || !ops_[index].signature->known())) {
        next = ops_[index].detail;
        break;
      }
    }
    const auto [entry, is_new] = costs_.try_emplace({event.label, event.detail, next});
    if (!is_new) return entry->second;
    std::vector<TensorShape> outputs =
        is_set(next) ? input_shapes_of(trace, next) : output_shapes_of(trace, event.detail);
    if (is_set(next) && outputs.size() > 1) outputs.resize(1);
    return entry->second = frameworks::product_cost_of(
               trace.name(event.label), input_shapes_of(trace, event.detail), outputs);
  }

  std::optional<frameworks::ProductCost> cost_of_program(const Operation& op) {
    const auto [entry, is_new] = costs_.try_emplace({op.label, op.detail, DetailId{}});
    if (!is_new) return entry->second;
    const auto count = [&](std::string_view key) {
      return static_cast<double>(
          std::max<int64_t>(0, integer_attribute(timeline_->trace(), op.detail, key).value_or(0)));
    };
    if (count("bytes_accessed") == 0 || count("unknown_trips") != 0) return {};
    frameworks::ProductCost cost{count("flops"), count("bytes_accessed"), "float32"};
    // Weights are often kept wider than they are multiplied, so the narrowest type decides.
    double narrowest = 16;
    for (const TensorShape& shape : op.signature->input_shapes) {
      if (!contains(shape.dtype, "float") || shape.sizes.size() < 2 ||
          bytes_of_element(shape.dtype) >= narrowest)
        continue;
      narrowest = bytes_of_element(shape.dtype);
      cost.dtype = shape.dtype;
    }
    return entry->second = cost;
  }

  const Rank* rank_;
  const Timeline* timeline_;
  std::span<const Operation> ops_;
  FlatMap<LabelId, bool> has_formula_;
  FlatMap<LabelId, frameworks::Arithmetic> arithmetic_;
  std::map<std::tuple<LabelId, DetailId, DetailId>, std::optional<frameworks::ProductCost>> costs_;
};

/// A single call may have lost its CPU.
void take_medians_on_host(const Timeline& timeline, std::vector<OperationCost>& all) {
  std::map<std::pair<LabelId, DetailId>, std::vector<Product*>> alike;
  for (OperationCost& cost : all) {
    for (Product& product : cost.products) {
      if (product.cost && !is_set(product.kernel))
        alike[{timeline[product.event].label, timeline[product.event].detail}].push_back(&product);
    }
  }
  for (const auto& [key, products] : alike) {
    std::vector<int64_t> times_ns;
    times_ns.reserve(products.size());
    for (const Product* product : products) times_ns.push_back(product->ns);
    const int64_t typical_ns = median(times_ns);
    for (Product* product : products) product->ns = typical_ns;
  }
}

}  // namespace

double OperationCost::product_flops() const {
  double flops = 0;
  for (const Product& product : products) flops += product.cost ? product.cost->flops : 0;
  return flops;
}

int64_t OperationCost::product_ns() const {
  int64_t ns = 0;
  for (const Product& product : products) ns += product.ns;
  return ns;
}

bool crosses_bus(const Rank& rank, const Operation& op) {
  return std::ranges::any_of(op.work, [&](WorkIndex work) {
    const Event& event = rank.timeline[rank.graph[work].event];
    const CopyDirection way = rank.timeline.trace().details[event.detail].direction;
    return way == CopyDirection::HtoD || way == CopyDirection::DtoH;
  });
}

KernelCosts::KernelCosts(const Rank& rank, const Operations& operations)
    : roofline(rank, operations), all(operations.all.size()) {
  ProductFinder finder(rank, operations);
  for (OperationIndex index = 0; index < all.size(); ++index) {
    const Operation& op = operations.all[index];
    if (op.on_device() != roofline.is_of_gpu) continue;
    const bool has_bytes = !op.is_compiled && !crosses_bus(rank, op);
    all[index] = {finder.products_of(index), has_bytes ? bytes_moved_by(op) : 0};
  }
  take_medians_on_host(rank.timeline, all);
  for (OperationCost& cost : all) {
    for (Product& product : cost.products) {
      if (!product.cost) continue;
      const auto ns = static_cast<double>(product.ns);
      const auto at_peak_ns = [&](frameworks::Arithmetic arithmetic) {
        return roofline.computing_ns(product.cost->flops, product.cost->dtype, arithmetic);
      };
      // A kernel's name may hide that it uses tensor cores.
      if (product.arithmetic == frameworks::Arithmetic::unknown && at_peak_ns({}) > ns)
        product.arithmetic = frameworks::Arithmetic::tf32;
      if (at_peak_ns(product.arithmetic) > kMostTimesThePeak * ns ||
          std::max(product.cost->flops, product.cost->bytes) > kMostPerNs * ns)
        product.cost.reset();
    }
  }
}

double KernelCosts::least_ns(const Product& product) const {
  if (!product.cost) return 0;
  return std::max(
      roofline.computing_ns(product.cost->flops, product.cost->dtype, product.arithmetic),
      roofline.moving_ns(product.cost->bytes));
}

}  // namespace gapscope::analyzers
