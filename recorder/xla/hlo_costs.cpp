#include "recorder/xla/hlo_costs.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/strings.h"

namespace gapscope::recorder {
namespace {

constexpr int kDeepestCall = 64;
constexpr uint32_t kFftLengths = 32;

bool is_among(std::string_view opcode, std::initializer_list<std::string_view> opcodes) {
  return std::ranges::find(opcodes, opcode) != opcodes.end();
}

bool is_one_flop_an_element(std::string_view opcode) {
  static const std::set<std::string_view> opcodes = {"abs",
                                                     "add",
                                                     "and",
                                                     "ceil",
                                                     "clamp",
                                                     "compare",
                                                     "complex",
                                                     "convert",
                                                     "count-leading-zeros",
                                                     "divide",
                                                     "floor",
                                                     "imag",
                                                     "is-finite",
                                                     "maximum",
                                                     "minimum",
                                                     "multiply",
                                                     "negate",
                                                     "not",
                                                     "or",
                                                     "popcnt",
                                                     "real",
                                                     "reduce-precision",
                                                     "remainder",
                                                     "round-nearest-afz",
                                                     "round-nearest-even",
                                                     "select",
                                                     "shift-left",
                                                     "shift-right-arithmetic",
                                                     "shift-right-logical",
                                                     "sign",
                                                     "stochastic-convert",
                                                     "subtract",
                                                     "xor",
                                                     "all-reduce",
                                                     "all-reduce-start"};
  return opcodes.contains(opcode);
}

bool touches_no_memory(std::string_view opcode) {
  return is_among(opcode, {"parameter", "constant", "tuple", "get-tuple-element", "bitcast",
                           "after-all", "add-dependency", "opt-barrier"});
}

bool reads_a_part(std::string_view opcode) {
  return is_among(opcode, {"slice", "dynamic-slice", "gather"});
}

/// What it writes into its first operand, if that is all that it does.
const HloInstruction* update_made_by(const HloInstruction& instruction) {
  if (instruction.opcode == "dynamic-update-slice") return &instruction.operand(1);
  if (instruction.opcode == "scatter") return &instruction.operand(instruction.operands.size() - 1);
  return nullptr;
}

/// How much of its first operand it reads, if not all.
std::optional<double> bytes_read_in_part(const HloInstruction& instruction) {
  if (reads_a_part(instruction.opcode)) return instruction.bytes;
  const HloInstruction* update = update_made_by(instruction);
  if (update == nullptr) return {};
  return instruction.opcode == "scatter" ? update->bytes : 0;
}

const HloInstruction& behind_bitcast(const HloInstruction* instruction) {
  return instruction->opcode == "bitcast" ? instruction->operand(0) : *instruction;
}

/// The last result of a call of cuBLAS or cuDNN is scratch space, which it need not touch.
double scratch_bytes_of(const HloInstruction& instruction) {
  constexpr int64_t kS8 = 2;
  constexpr int64_t kU8 = 6;
  if (instruction.arrays.size() < 2 ||
      !starts_with_any(instruction.call_target, {"__cublas$", "__cudnn$"}))
    return 0;
  const HloArray& last = instruction.arrays.back();
  return last.sizes.size() == 1 && (last.type == kS8 || last.type == kU8) ? last.bytes() : 0;
}

double bytes_written_by(const HloInstruction& instruction) {
  const HloInstruction* update = update_made_by(behind_bitcast(&instruction));
  return update != nullptr ? update->bytes : instruction.bytes - scratch_bytes_of(instruction);
}

double bytes_touched_by(const HloInstruction& instruction) {
  double bytes = bytes_written_by(instruction) +
                 bytes_read_in_part(instruction).value_or(instruction.operand(0).bytes);
  for (size_t at = 1; at < instruction.operands.size(); ++at)
    bytes += instruction.operand(at).bytes;
  return bytes;
}

std::optional<double> trips_of(const HloInstruction& loop) {
  constexpr std::string_view kKey = R"(known_trip_count":{)";
  if (!contains(loop.backend_config, kKey)) return {};
  const std::vector<int64_t> count = numbers_in_config(loop.backend_config, kKey);
  return count.empty() ? 0 : std::max(0.0, static_cast<double>(count.front()));
}

}  // namespace

void HloCost::add(const HloCost& part, double times) {
  times = std::clamp(times, 0.0, kMostHloCount);
  flops = std::min(flops + part.flops * times, kMostHloCount);
  product_flops = std::min(product_flops + part.product_flops * times, kMostHloCount);
  bytes = std::min(bytes + part.bytes * times, kMostHloCount);
  has_unknown_trips = has_unknown_trips || part.has_unknown_trips;
}

HloCost HloCosts::of(const HloComputation& computation) {
  if (depth_ == kDeepestCall) return {};
  const auto [entry, is_new] = known_.try_emplace(&computation);
  HloCost& known = entry->second;
  if (!is_new) return known;
  ++depth_;
  HloCost sum;
  for (const HloInstruction& instruction : computation.instructions) sum.add(of(instruction));
  --depth_;
  return known = sum;
}

HloCost HloCosts::of(const HloInstruction& instruction) {
  if (touches_no_memory(instruction.opcode)) return {};
  if (is_among(instruction.opcode, {"while", "conditional", "call", "async-start"}))
    return of_control_flow(instruction);
  HloCost cost = arithmetic_of(instruction);
  cost.bytes = 0;
  cost.add({.bytes = instruction.opcode == "fusion"
                         ? bytes_of_fusion(module_->called_by(instruction))
                         : bytes_touched_by(instruction)});
  return cost;
}

HloCost HloCosts::of_control_flow(const HloInstruction& instruction) {
  HloCost cost;
  if (instruction.opcode == "while") {
    const std::optional<double> trips = trips_of(instruction);
    cost.has_unknown_trips = !trips;
    cost.add(of(module_->called_by(instruction, 0)), trips.value_or(1));
    cost.add(of(module_->called_by(instruction, 1)), trips.value_or(0) + 1);
    return cost;
  }
  // Which branch runs is not known, so the greatest counts.
  for (size_t position = 0; position < instruction.called.size(); ++position) {
    const HloCost branch = of(module_->called_by(instruction, position));
    cost = {std::max(cost.flops, branch.flops), std::max(cost.product_flops, branch.product_flops),
            std::max(cost.bytes, branch.bytes), cost.has_unknown_trips || branch.has_unknown_trips};
  }
  return cost;
}

HloCost HloCosts::arithmetic_of(const HloInstruction& instruction) {
  const std::string_view opcode = instruction.opcode;
  const double results = instruction.array().elements();
  const double inputs = instruction.operand(0).array().elements();
  HloCost cost;
  const auto apply = [&](size_t function, double times) {
    cost.add(of(module_->called_by(instruction, function)), times);
  };
  if (is_one_flop_an_element(opcode)) {
    cost.flops = results;
  } else if (opcode == "fusion") {
    apply(0, 1);
  } else if (opcode == "map") {
    apply(0, results);
  } else if (opcode == "reduce") {
    apply(0, inputs - results);
  } else if (opcode == "reduce-window") {
    apply(0, results * (window_elements(instruction) - 1));
  } else if (opcode == "select-and-scatter") {
    const double sources = instruction.operand(1).array().elements();
    apply(0, sources * (window_elements(instruction) - 1));
    apply(1, sources);
  } else if (opcode == "scatter") {
    apply(0, update_made_by(instruction)->array().elements());
  } else if (opcode == "sort") {
    cost.flops = inputs * std::ceil(std::log2(std::max(1.0, inputs)));
  } else if (opcode == "fft") {
    cost.flops = 8 * inputs;
    for (const int64_t length : numbers_in_field(instruction.message, kFftLengths)) {
      const double stages = std::floor(std::log2(std::max(1.0, static_cast<double>(length))));
      cost.flops = std::min(cost.flops * stages, kMostHloCount);
    }
  } else {
    cost.flops = cost.product_flops = products_.flops_of(instruction);
  }
  return cost;
}

/// Only what goes in and out counts, and of a parameter that is only sliced, only the slices.
double HloCosts::bytes_of_fusion(const HloComputation& fused) {
  const auto [entry, is_new] = fusion_bytes_.try_emplace(&fused);
  double& bytes = entry->second;
  if (!is_new) return bytes;
  std::unordered_map<const HloInstruction*, double> read_bytes;
  for (const HloInstruction& user : fused.instructions) {
    if (user.opcode == "bitcast" && user.operand(0).opcode == "parameter") continue;
    for (size_t at = 0; at < user.operands.size(); ++at) {
      const HloInstruction& source = behind_bitcast(&user.operand(at));
      if (source.opcode != "parameter") continue;
      read_bytes[&source] +=
          at == 0 ? bytes_read_in_part(user).value_or(source.bytes) : source.bytes;
    }
  }
  for (const HloInstruction& each : fused.instructions)
    bytes += std::min(read_bytes[&each], each.bytes);
  if (fused.root->opcode != "tuple") return bytes += bytes_written_by(*fused.root);
  for (const HloInstruction* result : fused.root->operands) bytes += bytes_written_by(*result);
  return bytes;
}

}  // namespace gapscope::recorder
