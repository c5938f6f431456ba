// Julia lists the code that it compiles for debuggers, as ELF objects with DWARF, in the form that
// GDB's manual describes under "JIT Compilation Interface".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gapscope::collector::julia {

/// One reader's position in that list.
class CodeObjects {
 public:
  /// False if this process has no such list.
  static bool find_list();

  /// Copies of the objects that were added since the last call, the oldest first.
  std::vector<std::string> take_new();

 private:
  uintptr_t newest_entry_ = 0;
};

struct CodeRange {
  uintptr_t start;
  uintptr_t bytes;
};

/// Adds where the object's instructions were loaded. Near neighbours share a range.
void add_code_ranges(const std::string& object, std::vector<CodeRange>& ranges);

}  // namespace gapscope::collector::julia
