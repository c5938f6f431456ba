#include "recorder/xla/hlo_program.h"

#include <set>
#include <vector>

#include "formats/input/proto_fields.h"
#include "frameworks/devices/kernel_names.h"
#include "trace/model/code_owner.h"

namespace gapscope::recorder {
namespace {

// Field numbers of hlo.proto and xla_data.proto.
enum MetadataField : uint32_t { kOperation = 2, kSourceFile = 3, kSourceLine = 4, kFrame = 15 };
enum FramesField : uint32_t { kFileName = 1, kFunctionName = 2, kLocation = 3, kStackFrame = 4 };
enum LocationField : uint32_t { kLocationFile = 1, kLocationFunction = 2, kLocationLine = 3 };
enum StackFrameField : uint32_t { kFrameLocation = 1, kFrameParent = 2 };

constexpr double kMostBytes = 1e15;

/// The module's tables of source lines, whose ids count from 1.
class SourceTables {
 public:
  explicit SourceTables(std::string_view message) {
    formats::for_fields(message, [&](const formats::ProtoValue& value) {
      if (value.field < tables_.size()) tables_[value.field].push_back(value.bytes);
    });
  }

  void find_users_line(std::string_view metadata, HloKernel& kernel) const {
    int64_t id = formats::find_field(metadata, kFrame).number;
    for (size_t left = tables_[kStackFrame].size(); id != 0 && left > 0; --left) {
      const std::string_view frame = at(kStackFrame, id);
      const std::string_view location =
          at(kLocation, formats::find_field(frame, kFrameLocation).number);
      const std::string_view function =
          at(kFunctionName, formats::find_field(location, kLocationFunction).number);
      if (take(at(kFileName, formats::find_field(location, kLocationFile).number), function,
               formats::find_field(location, kLocationLine).number, kernel)) {
        return;
      }
      id = formats::find_field(frame, kFrameParent).number;
    }
    take(formats::find_field(metadata, kSourceFile).bytes, "",
         formats::find_field(metadata, kSourceLine).number, kernel);
  }

 private:
  [[nodiscard]] std::string_view at(FramesField table, int64_t id) const {
    const auto index = static_cast<uint64_t>(id) - 1;
    return index < tables_[table].size() ? tables_[table][index] : std::string_view();
  }

  static bool take(std::string_view file, std::string_view function, int64_t line,
                   HloKernel& kernel) {
    if (file.empty() || owner_of_path(file) != Owner::user) return false;
    kernel.file = file;
    kernel.function = function;
    kernel.line = static_cast<int32_t>(std::clamp<int64_t>(line, 0, INT32_MAX));
    return true;
  }

  std::array<std::vector<std::string_view>, kStackFrame + 1> tables_;
};

bool runs_nothing(std::string_view opcode) {
  return opcode == "parameter" || opcode == "constant" || opcode == "tuple" ||
         opcode == "get-tuple-element" || opcode == "bitcast";
}

Role role_of_opcode(const HloInstruction& instruction) {
  if (instruction.opcode == "dot") return Role::matmul;
  if (instruction.opcode == "fusion") return Role::fused;
  if (instruction.opcode == "copy") return Role::layout;
  return frameworks::kernel_class(
      kernel_key(instruction.call_target.empty() ? instruction.opcode : instruction.call_target));
}

HloKernel describe(const HloInstruction& instruction, const HloModule& module,
                   const SourceTables& sources) {
  const std::string_view opcode = instruction.opcode;
  HloKernel kernel{.role = role_of_opcode(instruction),
                   .is_control_flow = opcode == "while" || opcode == "conditional" ||
                                      (opcode == "call" && !instruction.is_one_kernel)};
  std::string_view metadata = instruction.metadata;
  if (opcode == "fusion") {
    // A product outweighs all that is fused with it.
    for (const HloInstruction& part : module.called_by(instruction).instructions) {
      const bool dominates = part.opcode == "dot" || part.opcode == "convolution";
      if (dominates) kernel.role = role_of_opcode(part);
      if (!part.metadata.empty() && (dominates || metadata.empty())) metadata = part.metadata;
    }
  }
  kernel.operation = formats::find_field(metadata, kOperation).bytes;
  sources.find_users_line(metadata, kernel);
  return kernel;
}

ProgramSummary summary_of(const HloModule& module, HloCosts& costs) {
  ProgramSummary summary{{costs.of(module.entry()), missed_donation_of(module)}};
  for (const HloInstruction& each : module.entry().instructions) {
    if (each.opcode == "parameter") summary.parameters.push_back(each.array().sizes);
  }
  for (const HloArray& result : module.entry().root->arrays)
    summary.results.push_back(result.sizes);
  return summary;
}

}  // namespace

std::string kernel_key(std::string_view name) {
  std::string key(name);
  std::ranges::replace_if(
      key, [](char c) { return c == '.' || c == '-'; }, '_');
  return key;
}

HloProgram read_hlo_program(std::string_view message) {
  const HloModule module(message);
  HloCosts costs(module);
  HloProgram program{
      .name = std::string(module.name), .id = module.id, .summary = summary_of(module, costs)};
  const SourceTables sources(module.source_tables);
  std::set<const HloComputation*> reached = {&module.entry()};
  for (std::vector pending = {&module.entry()}; !pending.empty();) {
    const HloComputation* computation = pending.back();
    pending.pop_back();
    for (const HloInstruction& instruction : computation->instructions) {
      if (runs_nothing(instruction.opcode)) continue;
      HloKernel kernel = describe(instruction, module, sources);
      double bytes = instruction.bytes;
      for (const HloInstruction* operand :
           std::set(instruction.operands.begin(), instruction.operands.end())) {
        bytes += operand->bytes;
      }
      kernel.bytes = static_cast<int64_t>(std::min(bytes, kMostBytes));
      kernel.flops = static_cast<int64_t>(costs.of(instruction).flops);
      kernel.runs_once = computation == &module.entry();
      for (size_t position = 0; position < instruction.called.size(); ++position) {
        const HloComputation* called = &module.called_by(instruction, position);
        if (instruction.opcode != "fusion" && reached.insert(called).second)
          pending.push_back(called);
      }
      program.kernels[kernel_key(instruction.name)] = std::move(kernel);
    }
  }
  return program;
}

}  // namespace gapscope::recorder
