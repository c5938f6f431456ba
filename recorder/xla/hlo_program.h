// What a compiled program's optimized HLO says about it, and about each of its kernels.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "recorder/xla/hlo_costs.h"
#include "recorder/xla/hlo_donation.h"
#include "trace/model/trace.h"

namespace gapscope::recorder {

struct HloKernel {
  Role role{};
  /// It only runs other kernels, as a loop does.
  bool is_control_flow = false;
  bool runs_once = false;  // in each run of the program
  /// Of its operands and results, whole.
  int64_t bytes = kUnknown;
  int64_t flops = 0;      // of one run
  std::string operation;  // as JAX names it: "jit(step)/jvp(Dense)/dot_general"
  // The innermost of the user's lines that it was made from.
  std::string file;
  std::string function;
  int32_t line = 0;
};

struct ProgramCost {
  HloCost work;
  MissedDonation donation;
  bool operator==(const ProgramCost&) const = default;
};

struct ProgramSummary {
  ProgramCost cost;
  /// The sizes of each array.
  std::vector<std::vector<int64_t>> parameters;
  std::vector<std::vector<int64_t>> results;
};

struct HloProgram {
  std::string name;
  int64_t id = 0;
  /// By `kernel_key` of the instruction's name.
  std::map<std::string, HloKernel, std::less<>> kernels;
  ProgramSummary summary;
};

/// The same for an instruction and the GPU kernel made of it, as "fusion.3" and "fusion_3".
std::string kernel_key(std::string_view name);

/// Reads a serialized HloModuleProto. Damage throws protozero::exception.
HloProgram read_hlo_program(std::string_view message);

}  // namespace gapscope::recorder
