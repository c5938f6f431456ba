#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct Dwarf;
struct Elf;

namespace gapscope::recorder {

/// The DWARF line information of one executable or library. Without any, it behaves as empty.
class DebugLines {
 public:
  explicit DebugLines(Elf* file);

  struct Line {
    std::string file;
    std::string function;
    int number = 0;
  };
  /// The instruction's line, then the lines from which it was inlined, innermost first.
  [[nodiscard]] std::vector<Line> at(uint64_t address) const;

 private:
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
};

}  // namespace gapscope::recorder
