// Tells which program a dispatch ran. JAX does not say, and one name may have many programs.
//
// A call that compiled names its program, and later calls that are like it run the same. Any other
// is matched by name and shapes. Where programs that cost differently fit, there is no answer.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "recorder/xla/hlo_program.h"

namespace gapscope::recorder {

/// Follows the record of a dispatch that ran a program. The probe numbers programs from 1.
struct CallMarks {
  uint64_t programs_so_far = 0;
  /// The program that this call compiled, or 0.
  uint64_t compiled = 0;
  /// A hash of the function's address and of the arguments' shapes.
  uint64_t shapes = 0;
  /// A hash of the arguments that are no arrays, which may be static or not.
  uint64_t other_arguments = 0;
};

class ProgramIndex {
 public:
  using Shapes = std::vector<std::vector<int64_t>>;

  struct Call {
    std::string_view name;
    CallMarks marks;
    /// Of the first arrays, or of all.
    const Shapes* arguments;
    bool has_all_arguments;
    const Shapes* results;
  };

  /// `name` is from `comparable_name`.
  void add(uint64_t number, std::string name, ProgramSummary summary);

  std::optional<ProgramCost> cost_of(const Call& call);

 private:
  struct Program {
    std::string name;
    ProgramSummary summary;
  };
  /// By the hash of a call. One without a value is ambiguous.
  using Answers = std::unordered_map<uint64_t, std::optional<ProgramCost>>;

  [[nodiscard]] std::optional<ProgramCost> match_by_shapes(const Call& call) const;

  std::map<uint64_t, Program> programs_;
  Answers by_all_arguments_;
  Answers by_shapes_;
  Answers matched_;
};

}  // namespace gapscope::recorder
