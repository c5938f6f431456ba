// How near the kernels come to what the hardware can do. The sampled steps are scaled to all steady
// ones, so that these add up over ranks and segments.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analyzers/results/fields.h"
#include "analyzers/results/modules.h"
#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

/// In thousands of millions, as a long run's FLOPs outgrow what a stored summary may hold.
struct KernelTotals {
  double calls = 0;
  double ns = 0;
  /// The part of that time whose work is known; all that follows is of this.
  double examined_ns = 0;
  double gigaflops = 0;
  double gigabytes = 0;
  /// How long the arithmetic would take at the peak, the bytes at full bandwidth, and each kernel
  /// by the slower of the two. 0 where the hardware is not known.
  double arithmetic_ns = 0;
  double memory_ns = 0;
  double least_ns = 0;
};

constexpr void describe_fields(FieldsOf<KernelTotals>, const auto& field) {
  field("calls", &KernelTotals::calls);
  field("ns", &KernelTotals::ns);
  field("examined_ns", &KernelTotals::examined_ns);
  field("gigaflops", &KernelTotals::gigaflops);
  field("gigabytes", &KernelTotals::gigabytes);
  field("arithmetic_ns", &KernelTotals::arithmetic_ns);
  field("memory_ns", &KernelTotals::memory_ns);
  field("least_ns", &KernelTotals::least_ns);
}

struct OperatorEfficiency {
  KernelTotals totals;
  std::string shapes;
  /// Of a product on a GPU.
  std::string kernel;
  /// The first line that was seen to call it.
  std::vector<SourceLocation> place;
};

constexpr void describe_fields(FieldsOf<OperatorEfficiency>, const auto& field) {
  field("totals", &OperatorEfficiency::totals);
  field("shapes", &OperatorEfficiency::shapes, kFirstKnown);
  field("kernel", &OperatorEfficiency::kernel, kFirstKnown);
  field("place", &OperatorEfficiency::place, kFirstKnown);
}

/// Of one rank, for the type that most of its products have. 0 for what is not known.
struct HardwarePeak {
  double gigaflops_per_s = 0;
  double gigabytes_per_s = 0;
  std::string dtype;
  /// Where the figures come from, or why there are none.
  std::string source;
};

constexpr void describe_fields(FieldsOf<HardwarePeak>, const auto& field) {
  field("gigaflops_per_s", &HardwarePeak::gigaflops_per_s, kLargest);
  field("gigabytes_per_s", &HardwarePeak::gigabytes_per_s, kLargest);
  field("dtype", &HardwarePeak::dtype, kFirstKnown);
  field("source", &HardwarePeak::source, kFirstKnown);
}

struct Efficiency {
  /// The steps that it stands for, and their time.
  double steps = 0;
  double steps_ns = 0;
  /// Those of them that are known only from a part of a step.
  double extrapolated_steps = 0;
  KernelTotals kernels;
  /// Matrix products, convolutions and attention, or the compiled programs that hold them.
  KernelTotals products;
  HardwarePeak peak;
  /// By name and, for a product, its shapes or else its kernel.
  std::map<std::pair<std::string, std::string>, OperatorEfficiency> operators;
  std::map<ModuleKey, KernelTotals> modules;
};

constexpr void describe_fields(FieldsOf<Efficiency>, const auto& field) {
  field("steps", &Efficiency::steps);
  field("steps_ns", &Efficiency::steps_ns);
  field("extrapolated_steps", &Efficiency::extrapolated_steps);
  field("kernels", &Efficiency::kernels);
  field("products", &Efficiency::products);
  field("peak", &Efficiency::peak);
  field("operators", &Efficiency::operators);
  field("modules", &Efficiency::modules);
}

}  // namespace gapscope::analyzers
