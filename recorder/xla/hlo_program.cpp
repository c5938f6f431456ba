#include "recorder/xla/hlo_program.h"

#include <set>
#include <unordered_map>
#include <vector>

#include "formats/input/proto_fields.h"
#include "frameworks/devices/kernel_names.h"
#include "trace/model/code_owner.h"

namespace gapscope::recorder {
namespace {

// Field numbers of hlo.proto and xla_data.proto.
enum ModuleField : uint32_t {
  kModuleName = 1,
  kModuleComputation = 3,
  kModuleId = 5,
  kModuleEntry = 6,
  kModuleFrames = 17
};
enum ComputationField : uint32_t { kComputationInstruction = 2, kComputationId = 5 };
enum InstructionField : uint32_t {
  kName = 1,
  kOpcode = 2,
  kShape = 3,
  kMetadata = 7,
  kCallTarget = 28,
  kId = 35,
  kOperands = 36,
  kCalled = 38,
  kFrontendAttributes = 68
};
enum ShapeField : uint32_t { kElementType = 2, kDimensions = 3, kTupleShape = 4 };
enum MetadataField : uint32_t { kOperation = 2, kSourceFile = 3, kSourceLine = 4, kFrame = 15 };
enum FramesField : uint32_t { kFileName = 1, kFunctionName = 2, kLocation = 3, kStackFrame = 4 };
enum LocationField : uint32_t { kLocationFile = 1, kLocationFunction = 2, kLocationLine = 3 };
enum StackFrameField : uint32_t { kFrameLocation = 1, kFrameParent = 2 };

constexpr double kMostBytes = 1e15;

/// A repeated field may be packed or not.
void append_numbers(const formats::ProtoValue& value, std::vector<int64_t>& numbers) {
  if (value.bytes.data() == nullptr) return numbers.push_back(value.number);
  const char* end = value.bytes.data() + value.bytes.size();
  for (const char* at = value.bytes.data(); at < end;) {
    numbers.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
  }
}

/// By PrimitiveType. Those beyond bfloat16 and complex128 are 8 bits wide or less.
double element_bytes(int64_t type) {
  constexpr std::array<double, 19> kBytes = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8,
                                             2, 4, 8, 0, 0, 8, 2, 0, 16};
  return static_cast<uint64_t>(type) < kBytes.size() ? kBytes[static_cast<size_t>(type)] : 1;
}

double shape_bytes(std::string_view outermost) {
  double total = 0;
  for (std::vector<std::string_view> shapes = {outermost}; !shapes.empty();) {
    const std::string_view shape = shapes.back();
    shapes.pop_back();
    std::vector<int64_t> dimensions;
    double bytes = 0;
    formats::for_fields(shape, [&](const formats::ProtoValue& value) {
      if (value.field == kElementType) bytes = element_bytes(value.number);
      if (value.field == kDimensions) append_numbers(value, dimensions);
      if (value.field == kTupleShape) shapes.push_back(value.bytes);
    });
    for (const int64_t size : dimensions) {
      bytes = std::clamp(bytes * static_cast<double>(size), 0.0, kMostBytes);
    }
    total += bytes;
  }
  return total;
}

struct Instruction {
  std::string_view name;
  std::string_view opcode;
  std::string_view call_target;
  std::string_view metadata;
  bool is_one_kernel = false;  // a call that was compiled whole
  int64_t id = 0;
  double bytes = 0;
  std::vector<int64_t> operands;
  std::vector<int64_t> called;
};

Instruction read_instruction(std::string_view message) {
  Instruction read;
  formats::for_fields(message, [&](const formats::ProtoValue& value) {
    switch (value.field) {
      case kName: read.name = value.bytes; break;
      case kOpcode: read.opcode = value.bytes; break;
      case kShape: read.bytes = shape_bytes(value.bytes); break;
      case kMetadata: read.metadata = value.bytes; break;
      case kCallTarget: read.call_target = value.bytes; break;
      case kId: read.id = value.number; break;
      case kOperands: append_numbers(value, read.operands); break;
      case kCalled: append_numbers(value, read.called); break;
      case kFrontendAttributes: read.is_one_kernel = contains(value.bytes, "small_call"); break;
      default: break;
    }
  });
  return read;
}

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

using Computations = std::map<int64_t, std::vector<Instruction>>;

bool runs_nothing(std::string_view opcode) {
  return opcode == "parameter" || opcode == "constant" || opcode == "tuple" ||
         opcode == "get-tuple-element" || opcode == "bitcast";
}

Role role_of_opcode(const Instruction& instruction) {
  if (instruction.opcode == "dot") return Role::matmul;
  if (instruction.opcode == "fusion") return Role::fused;
  if (instruction.opcode == "copy") return Role::layout;
  return frameworks::kernel_class(
      kernel_key(instruction.call_target.empty() ? instruction.opcode : instruction.call_target));
}

HloKernel describe(const Instruction& instruction, const Computations& computations,
                   const SourceTables& sources) {
  const std::string_view opcode = instruction.opcode;
  HloKernel kernel{.role = role_of_opcode(instruction),
                   .is_control_flow = opcode == "while" || opcode == "conditional" ||
                                      (opcode == "call" && !instruction.is_one_kernel)};
  std::string_view metadata = instruction.metadata;
  const auto fused = opcode == "fusion" && !instruction.called.empty()
                         ? computations.find(instruction.called.front())
                         : computations.end();
  if (fused != computations.end()) {
    // A product outweighs all that is fused with it.
    for (const Instruction& part : fused->second) {
      const bool dominates = part.opcode == "dot" || part.opcode == "convolution";
      if (dominates) kernel.role = role_of_opcode(part);
      if (!part.metadata.empty() && (dominates || metadata.empty())) metadata = part.metadata;
    }
  }
  kernel.operation = formats::find_field(metadata, kOperation).bytes;
  sources.find_users_line(metadata, kernel);
  return kernel;
}

}  // namespace

std::string kernel_key(std::string_view name) {
  std::string key(name);
  std::ranges::replace_if(
      key, [](char c) { return c == '.' || c == '-'; }, '_');
  return key;
}

HloProgram read_hlo_program(std::string_view module) {
  Computations computations;
  formats::for_fields(module, [&](const formats::ProtoValue& computation) {
    if (computation.field != kModuleComputation) return;
    auto& instructions =
        computations[formats::find_field(computation.bytes, kComputationId).number];
    formats::for_fields(computation.bytes, [&](const formats::ProtoValue& value) {
      if (value.field == kComputationInstruction)
        instructions.push_back(read_instruction(value.bytes));
    });
  });

  HloProgram program{std::string(formats::find_field(module, kModuleName).bytes),
                     formats::find_field(module, kModuleId).number};
  const SourceTables sources(formats::find_field(module, kModuleFrames).bytes);
  const int64_t entry = formats::find_field(module, kModuleEntry).number;
  std::set<int64_t> reached = {entry};
  for (std::vector<int64_t> pending = {entry}; !pending.empty();) {
    const int64_t id = pending.back();
    pending.pop_back();
    const std::vector<Instruction>& instructions = computations[id];
    std::unordered_map<int64_t, double> bytes_by_id;
    for (const Instruction& each : instructions) bytes_by_id[each.id] = each.bytes;
    for (const Instruction& instruction : instructions) {
      if (runs_nothing(instruction.opcode)) continue;
      HloKernel kernel = describe(instruction, computations, sources);
      double bytes = instruction.bytes;
      for (const int64_t operand :
           std::set(instruction.operands.begin(), instruction.operands.end())) {
        bytes += bytes_by_id[operand];
      }
      kernel.bytes = static_cast<int64_t>(std::min(bytes, kMostBytes));
      kernel.runs_once = id == entry;
      for (const int64_t called : instruction.called) {
        if (instruction.opcode != "fusion" && reached.insert(called).second)
          pending.push_back(called);
      }
      program.kernels[kernel_key(instruction.name)] = std::move(kernel);
    }
  }
  return program;
}

}  // namespace gapscope::recorder
