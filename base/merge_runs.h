#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace gapscope::inline base {

/// A stable sort for what is nearly in order, as a trace's rows are: it merges the runs that are
/// there already, and only where they overlap. That is linear for a few runs or for local disorder,
/// and O(n log n) at worst.
template <typename Item, typename Less>
void merge_runs(std::vector<Item>& items, Less less) {
  using Iterator = typename std::vector<Item>::iterator;
  std::vector<Iterator> starts;
  for (auto end = items.begin(); end != items.end();) {
    starts.push_back(end);
    end = std::is_sorted_until(end, items.end(), less);
    // Merging while the last run is at least half as long as the one before keeps them balanced.
    while (starts.size() > 1) {
      const Iterator first = starts[starts.size() - 2];
      const Iterator middle = starts.back();
      if (end != items.end() && middle - first > 2 * (end - middle)) break;
      std::inplace_merge(std::upper_bound(first, middle, *middle, less), middle,
                         std::lower_bound(middle, end, *std::prev(middle), less), less);
      starts.pop_back();
    }
  }
}

template <typename Item, typename Key>
void merge_runs_by(std::vector<Item>& items, Key key) {
  merge_runs(items, [&](const Item& a, const Item& b) {
    return std::invoke(key, a) < std::invoke(key, b);
  });
}

}  // namespace gapscope::inline base
