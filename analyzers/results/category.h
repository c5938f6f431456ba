#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "trace/model/ids.h"
#include "trace/model/vocabulary.h"

namespace gapscope::analyzers {

/// What a step waits for. The names are public.
GAPSCOPE_VOCABULARY(Category, compute, fusion_gap, transfer, communication, framework_overhead,
                    compile, user_code, gc, wait, profiler, unattributed);

constexpr Category category_of(Activity activity) {
  switch (activity) {
    case Activity::kernel: return Category::compute;
    case Activity::kernel_gap:
    case Activity::intermediates: return Category::fusion_gap;
    case Activity::copy:
    case Activity::conversion: return Category::transfer;
    case Activity::communication: return Category::communication;
    case Activity::framework_python:
    case Activity::bindings:
    case Activity::dispatcher:
    case Activity::operator_setup:
    case Activity::autograd:
    case Activity::allocator:
    case Activity::launch:
    case Activity::framework_unsplit: return Category::framework_overhead;
    case Activity::compile: return Category::compile;
    case Activity::user_python:
    case Activity::user_native:
    case Activity::data_loading:
    case Activity::importing: return Category::user_code;
    case Activity::gc: return Category::gc;
    case Activity::sleep:
    case Activity::lock:
    case Activity::io:
    case Activity::blocked: return Category::wait;
    case Activity::profiler: return Category::profiler;
    case Activity::unknown:
    case Activity::device_gap: break;
  }
  return Category::unattributed;
}

/// Nanoseconds for each value of an enumeration.
template <typename Enum>
class TimeBy {
 public:
  int64_t& operator[](Enum value) { return ns_[index_of(value)]; }
  int64_t operator[](Enum value) const { return ns_[index_of(value)]; }

  [[nodiscard]] int64_t total_ns() const {
    return std::accumulate(ns_.begin(), ns_.end(), int64_t{0});
  }

  /// Every value that has any time, the largest first.
  [[nodiscard]] std::vector<Enum> ranked() const {
    std::vector<Enum> values;
    for (const Enum value : all_values<Enum>()) {
      if ((*this)[value] > 0) values.push_back(value);
    }
    std::ranges::stable_sort(values, std::greater(), [&](Enum value) { return (*this)[value]; });
    return values;
  }

  TimeBy& operator+=(const TimeBy& other) {
    for (size_t i = 0; i < ns_.size(); ++i) ns_[i] += other.ns_[i];
    return *this;
  }
  bool operator==(const TimeBy&) const = default;

 private:
  std::array<int64_t, kValueCount<Enum>> ns_{};
};

using Ledger = TimeBy<Category>;

}  // namespace gapscope::analyzers
