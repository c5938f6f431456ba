// A serialized HloModuleProto as a graph. It is untrusted: its sizes are clamped, its references
// may be missing, and they may form cycles.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "formats/input/proto_fields.h"

namespace gapscope::recorder {

/// No count of bytes or FLOPs is larger, so that each fits an integer.
constexpr double kMostHloCount = 1e18;

struct HloArray {
  int64_t type = 0;
  std::vector<int64_t> sizes;
  auto operator<=>(const HloArray&) const = default;

  [[nodiscard]] double elements() const;
  [[nodiscard]] double bytes() const;
  /// 1 for an axis that it lacks.
  [[nodiscard]] int64_t size(int64_t axis) const;
};

/// The texts point into the message.
struct HloInstruction {
  std::string_view message;  // for the fields that few opcodes have
  std::string_view name;
  std::string_view opcode;
  std::string_view call_target;
  std::string_view metadata;
  std::string_view backend_config;
  bool is_one_kernel = false;  // a call that was compiled whole
  /// A parameter's number, or the index that a get-tuple-element takes.
  int64_t index = 0;
  /// Its result, or those of a tuple, however they are nested.
  std::vector<HloArray> arrays;
  double bytes = 0;
  std::vector<const HloInstruction*> operands;
  std::vector<int64_t> called;

  /// These give an empty one for what is missing.
  [[nodiscard]] const HloInstruction& operand(size_t position) const;
  [[nodiscard]] const HloArray& array() const;
};

struct HloComputation {
  std::vector<HloInstruction> instructions;
  const HloInstruction* root = nullptr;
};

class HloModule {
 public:
  /// Damage throws protozero::exception.
  explicit HloModule(std::string_view message);
  HloModule(const HloModule&) = delete;
  HloModule& operator=(const HloModule&) = delete;

  /// These give an empty one for what is missing.
  [[nodiscard]] const HloComputation& entry() const { return computation(entry_id_); }
  [[nodiscard]] const HloComputation& called_by(const HloInstruction& caller,
                                                size_t position = 0) const;

  std::string_view name;
  int64_t id = 0;
  std::string_view source_tables;
  std::set<int64_t> donated_parameters;
  /// The positions of the results that take over a parameter's buffer.
  std::set<int64_t> aliased_results;

 private:
  [[nodiscard]] const HloComputation& computation(int64_t its_id) const;
  void read_aliases(std::string_view entries);

  std::map<int64_t, HloComputation> computations_;
  int64_t entry_id_ = 0;
};

/// The values of a repeated field.
std::vector<int64_t> numbers_in_field(std::string_view message, uint32_t field);

/// The numbers under `key` in a backend's JSON, which has "8", ["1","2"] or {"n":"8"}.
std::vector<int64_t> numbers_in_config(std::string_view config, std::string_view key);

}  // namespace gapscope::recorder
