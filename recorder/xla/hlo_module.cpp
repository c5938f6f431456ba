#include "recorder/xla/hlo_module.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <unordered_map>

#include "base/strings.h"

namespace gapscope::recorder {
namespace {

// Field numbers of hlo.proto and xla_data.proto.
enum ModuleField : uint32_t {
  kModuleName = 1,
  kModuleComputation = 3,
  kModuleId = 5,
  kModuleEntry = 6,
  kModuleAliases = 8,
  kModuleFrames = 17,
  kModuleDonors = 18,
  kModulePayload = 22
};
enum ComputationField : uint32_t {
  kComputationInstruction = 2,
  kComputationId = 5,
  kComputationRoot = 6
};
enum InstructionField : uint32_t {
  kName = 1,
  kOpcode = 2,
  kShape = 3,
  kMetadata = 7,
  kParameterNumber = 9,
  kTupleIndex = 13,
  kCallTarget = 28,
  kId = 35,
  kOperands = 36,
  kCalled = 38,
  kBackendConfig = 43,
  kFrontendAttributes = 68,
  kBackendPayload = 99
};
enum ShapeField : uint32_t { kElementType = 2, kDimensions = 3, kTupleShape = 4 };
enum PayloadField : uint32_t { kPayloadValue = 1, kPayloadId = 2 };
enum AliasField : uint32_t { kAliasResult = 1, kAliasParameter = 2, kDonorParameter = 1 };

constexpr int64_t kTupleType = 13;
constexpr size_t kMostAxes = 64;
/// Many instructions may share one, and each would search it.
constexpr size_t kMostConfigBytes = 4096;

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

std::vector<HloArray> arrays_in_shape(std::string_view outermost) {
  std::vector<HloArray> arrays;
  for (std::vector<std::string_view> shapes = {outermost}; !shapes.empty();) {
    const std::string_view shape = shapes.back();
    shapes.pop_back();
    const auto outer = std::ssize(shapes);
    HloArray array;
    formats::for_fields(shape, [&](const formats::ProtoValue& value) {
      if (value.field == kElementType) array.type = value.number;
      if (value.field == kDimensions) append_numbers(value, array.sizes);
      if (value.field == kTupleShape) shapes.push_back(value.bytes);
    });
    std::reverse(shapes.begin() + outer, shapes.end());
    if (array.sizes.size() > kMostAxes) array.sizes.resize(kMostAxes);
    for (int64_t& size : array.sizes) size = std::max<int64_t>(0, size);
    if (array.type != kTupleType && array.type != 0) arrays.push_back(std::move(array));
  }
  return arrays;
}

/// Newer releases keep a long text once, in the module.
std::string_view text_of_payload(std::string_view payload,
                                 const std::vector<std::string_view>& shared) {
  const std::string_view own = formats::find_field(payload, kPayloadValue).bytes;
  const auto index = static_cast<uint64_t>(formats::find_field(payload, kPayloadId).number);
  return own.empty() && !payload.empty() && index < shared.size() ? shared[index] : own;
}

HloInstruction read_instruction(std::string_view message,
                                const std::vector<std::string_view>& payloads) {
  HloInstruction read{message};
  formats::for_fields(message, [&](const formats::ProtoValue& value) {
    switch (value.field) {
      case kName: read.name = value.bytes; break;
      case kOpcode: read.opcode = value.bytes; break;
      case kShape: read.arrays = arrays_in_shape(value.bytes); break;
      case kMetadata: read.metadata = value.bytes; break;
      case kParameterNumber:
      case kTupleIndex: read.index = value.number; break;
      case kCallTarget: read.call_target = value.bytes; break;
      case kCalled: append_numbers(value, read.called); break;
      case kBackendConfig: read.backend_config = value.bytes; break;
      case kBackendPayload:
        read.backend_config = text_of_payload(value.bytes, payloads).substr(0, kMostConfigBytes);
        break;
      case kFrontendAttributes: read.is_one_kernel = contains(value.bytes, "small_call"); break;
      default: break;
    }
  });
  for (const HloArray& array : read.arrays)
    read.bytes = std::min(read.bytes + array.bytes(), kMostHloCount);
  return read;
}

void read_computation(std::string_view message, const std::vector<std::string_view>& payloads,
                      HloComputation& computation) {
  formats::for_fields(message, [&](const formats::ProtoValue& value) {
    if (value.field == kComputationInstruction)
      computation.instructions.push_back(read_instruction(value.bytes, payloads));
  });
  // Some releases put the computation's id into the upper half of an instruction's.
  std::unordered_map<uint32_t, const HloInstruction*> by_id;
  for (const HloInstruction& each : computation.instructions)
    by_id[static_cast<uint32_t>(formats::find_field(each.message, kId).number)] = &each;
  const auto find = [&](int64_t id) {
    static const HloInstruction missing;
    const auto found = by_id.find(static_cast<uint32_t>(id));
    return found != by_id.end() ? found->second : &missing;
  };
  for (HloInstruction& each : computation.instructions) {
    for (const int64_t id : numbers_in_field(each.message, kOperands))
      each.operands.push_back(find(id));
  }
  computation.root = find(formats::find_field(message, kComputationRoot).number);
}

}  // namespace

double HloArray::elements() const {
  double count = 1;
  for (const int64_t each : sizes)
    count = std::min(count * static_cast<double>(each), kMostHloCount);
  return count;
}

double HloArray::bytes() const { return std::min(elements() * element_bytes(type), kMostHloCount); }

int64_t HloArray::size(int64_t axis) const {
  return static_cast<uint64_t>(axis) < sizes.size() ? sizes[static_cast<size_t>(axis)] : 1;
}

const HloInstruction& HloInstruction::operand(size_t position) const {
  static const HloInstruction missing;
  return position < operands.size() ? *operands[position] : missing;
}

const HloArray& HloInstruction::array() const {
  static const HloArray missing{.sizes = {0}};
  return arrays.empty() ? missing : arrays.front();
}

HloModule::HloModule(std::string_view message) {
  std::vector<std::string_view> payloads;
  std::vector<std::string_view> computations;
  formats::for_fields(message, [&](const formats::ProtoValue& value) {
    switch (value.field) {
      case kModuleName: name = value.bytes; break;
      case kModuleComputation: computations.push_back(value.bytes); break;
      case kModuleId: id = value.number; break;
      case kModuleEntry: entry_id_ = value.number; break;
      case kModuleAliases: read_aliases(value.bytes); break;
      case kModuleFrames: source_tables = value.bytes; break;
      case kModuleDonors:
        formats::for_fields(value.bytes, [&](const formats::ProtoValue& donor) {
          donated_parameters.insert(formats::find_field(donor.bytes, kDonorParameter).number);
        });
        break;
      case kModulePayload: payloads.push_back(value.bytes); break;
      default: break;
    }
  });
  for (const std::string_view each : computations) {
    const auto [entry, is_new] =
        computations_.try_emplace(formats::find_field(each, kComputationId).number);
    if (is_new) read_computation(each, payloads, entry->second);
  }
}

void HloModule::read_aliases(std::string_view entries) {
  formats::for_fields(entries, [&](const formats::ProtoValue& alias) {
    // A result that is no tuple has no index.
    const std::vector<int64_t> result = numbers_in_field(alias.bytes, kAliasResult);
    aliased_results.insert(result.empty() ? 0 : result.front());
    donated_parameters.insert(formats::find_field(alias.bytes, kAliasParameter).number);
  });
}

const HloComputation& HloModule::computation(int64_t its_id) const {
  static const HloInstruction nothing;
  static const HloComputation missing{.root = &nothing};
  const auto found = computations_.find(its_id);
  return found != computations_.end() ? found->second : missing;
}

const HloComputation& HloModule::called_by(const HloInstruction& caller, size_t position) const {
  return computation(position < caller.called.size() ? caller.called[position] : INT64_MIN);
}

std::vector<int64_t> numbers_in_field(std::string_view message, uint32_t field) {
  std::vector<int64_t> numbers;
  formats::for_fields(message, [&](const formats::ProtoValue& value) {
    if (value.field == field) append_numbers(value, numbers);
  });
  return numbers;
}

std::vector<int64_t> numbers_in_config(std::string_view config, std::string_view key) {
  const size_t at = config.find(key);
  if (at == std::string_view::npos) return {};
  config.remove_prefix(at + key.size());
  config = config.substr(0, config.find_first_of(config.starts_with("\":[") ? "]" : ",}"));
  std::vector<int64_t> numbers;
  for (const char *next = config.data(), *end = next + config.size(); next < end;) {
    int64_t number = 0;
    const auto [after, error] = std::from_chars(next, end, number);
    if (error == std::errc()) numbers.push_back(number);
    next = std::max(after, next + 1);
  }
  return numbers;
}

}  // namespace gapscope::recorder
