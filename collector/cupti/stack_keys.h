#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "collector/julia/code_objects.h"

namespace gapscope::collector::cupti {

/// Tells one thread's native stacks apart without unwinding them. A stack's key is a hash of those
/// of its words that point into the user's code. Every return address into that code is among
/// them; a stale one only makes an equal stack look new.
class StackKeys {
 public:
  /// `stack` runs from the innermost frame of a call to `function`. 0 if none of it is the user's.
  uint64_t key_of(std::span<const uintptr_t> stack, uint32_t function);

 private:
  using Range = julia::CodeRange;
  struct Seen {
    uint64_t key = 0;
    std::vector<std::pair<size_t, uintptr_t>> words;  // each with its position
  };

  void list_users_code();
  [[nodiscard]] Seen scan(std::span<const uintptr_t> stack) const;

  uint64_t loads_ = UINT64_MAX;
  std::vector<Range> users_code_;
  julia::CodeObjects julias_objects_;
  std::vector<Range> julias_code_;
  /// By function and stack depth, at which checking a few known words replaces the scan.
  std::unordered_map<uint64_t, std::vector<Seen>> seen_;
};

}  // namespace gapscope::collector::cupti
