#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace gapscope::inline base {

/// Joins the numbers below a limit into groups.
class DisjointSets {
 public:
  explicit DisjointSets(size_t limit) : parents_(limit) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// The group's lowest number.
  uint32_t leader_of(uint32_t number) {
    while (parents_[number] != number) number = parents_[number] = parents_[parents_[number]];
    return number;
  }

  void join(uint32_t a, uint32_t b) {
    a = leader_of(a);
    b = leader_of(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

  /// Each in order, and ordered by their leaders.
  std::vector<std::vector<uint32_t>> groups() {
    std::vector<std::vector<uint32_t>> all(parents_.size());
    for (uint32_t number = 0; number < all.size(); ++number)
      all[leader_of(number)].push_back(number);
    std::erase_if(all, [](const std::vector<uint32_t>& group) { return group.empty(); });
    return all;
  }

 private:
  std::vector<uint32_t> parents_;
};

}  // namespace gapscope::inline base
