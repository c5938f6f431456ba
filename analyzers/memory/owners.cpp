#include "analyzers/memory/owners.h"

#include <algorithm>

#include "analyzers/memory/growth.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

template <typename Key>
Key key_of_largest(const std::map<Key, int64_t>& sums) {
  const auto largest =
      std::ranges::max_element(sums, {}, [](const auto& row) { return row.second; });
  return largest != sums.end() ? largest->first : Key{};
}

/// A sample stands for other blocks, and so may overstate them. Large blocks are exact, and stay so
/// beside a few small ones.
double scale_to(int64_t total_bytes, int64_t owned_bytes) {
  return ratio(owned_bytes, total_bytes) > 1.01 ? ratio(total_bytes, owned_bytes) : 1;
}

}  // namespace

MemoryUse use_of(const MemoryOwner& owner) {
  const bool is_unclaimed = owner.use == MemoryUse::other || owner.use == MemoryUse::temporaries;
  return is_unclaimed && owner.freed_in_backward ? MemoryUse::activations : owner.use;
}

std::vector<MemoryShare> shares_by_line(const MemoryLog& log, OwnedBytes bytes,
                                        int64_t total_bytes) {
  std::vector<std::map<MemoryUse, int64_t>> lines(log.lines.size());
  int64_t owned_bytes = 0;
  for (const MemoryOwner& owner : log.owners) {
    add_capped(lines[owner.line][use_of(owner)], owner.*bytes);
    add_capped(owned_bytes, owner.*bytes);
  }
  lines.front()[MemoryUse::other] += std::max<int64_t>(0, total_bytes - owned_bytes);
  std::vector<MemoryShare> shares;
  for (size_t line = 0; line < lines.size(); ++line) {
    int64_t sum = 0;
    for (const auto& [use, part] : lines[line]) sum += part;
    const MemoryUse main_use = key_of_largest(lines[line]);
    const bool is_mixed = sum > 0 && ratio(lines[line][main_use], sum) < 2.0 / 3;
    sum = std::min(scaled(sum, scale_to(total_bytes, owned_bytes)), total_bytes);
    if (sum > 0)
      shares.push_back({location_of(log.lines[line]), sum, is_mixed ? MemoryUse::other : main_use});
  }
  std::ranges::stable_sort(shares, std::greater(), &MemoryShare::bytes);
  return shares;
}

std::map<MemoryUse, int64_t> uses_at_peak(const MemoryLog& log) {
  std::map<MemoryUse, int64_t> sums;
  int64_t owned_bytes = 0;
  for (const MemoryOwner& owner : log.owners) {
    if (owner.peak_bytes > 0) add_capped(sums[use_of(owner)], owner.peak_bytes);
    add_capped(owned_bytes, owner.peak_bytes);
  }
  for (auto& [use, bytes] : sums) bytes = scaled(bytes, scale_to(log.peak_bytes, owned_bytes));
  if (owned_bytes < log.peak_bytes) sums[MemoryUse::other] += log.peak_bytes - owned_bytes;
  return sums;
}

MemoryShare sum_of(const MemoryLog& log, OwnedBytes bytes,
                   const std::function<bool(const MemoryOwner&)>& counts) {
  std::map<size_t, int64_t> lines;
  MemoryShare sum;
  for (const MemoryOwner& owner : log.owners) {
    if (!counts(owner)) continue;
    add_capped(lines[owner.line], owner.*bytes);
    add_capped(sum.bytes, owner.*bytes);
  }
  sum.place = location_of(log.lines[key_of_largest(lines)]);
  return sum;
}

}  // namespace gapscope::analyzers
