// Counts FLOPs and bytes by the conventions of XLA's cost analysis, in which functions such as exp
// are no FLOPs. Unlike there, a loop's body counts as often as it is known to run.
#pragma once

#include <unordered_map>

#include "recorder/xla/hlo_module.h"
#include "recorder/xla/hlo_products.h"

namespace gapscope::recorder {

struct HloCost {
  double flops = 0;
  /// Of those, in dots and convolutions.
  double product_flops = 0;
  double bytes = 0;
  /// A loop of unknown length was counted once.
  bool has_unknown_trips = false;
  bool operator==(const HloCost&) const = default;

  void add(const HloCost& part, double times = 1);
};

class HloCosts {
 public:
  explicit HloCosts(const HloModule& module) : module_(&module) {}

  /// Of one run, with all that it calls.
  HloCost of(const HloInstruction& instruction);
  HloCost of(const HloComputation& computation);

 private:
  HloCost of_control_flow(const HloInstruction& instruction);
  HloCost arithmetic_of(const HloInstruction& instruction);
  double bytes_of_fusion(const HloComputation& fused);

  const HloModule* module_;
  ProductCounter products_;
  /// One that is being counted is in here as nothing, which ends a cycle.
  std::unordered_map<const HloComputation*, HloCost> known_;
  std::unordered_map<const HloComputation*, double> fusion_bytes_;
  int depth_ = 0;
};

}  // namespace gapscope::recorder
