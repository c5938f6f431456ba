// Decides when JAX's live arrays are counted, which takes longer the more there are.
//
// Regular censuses find growth. They begin densely after a compile, since the loop that follows may
// be short, and then thin out. Those after a large allocation find the peak. Each kind has its own
// credit, and a census is paid for in advance.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gapscope::collector::jax {

/// A `glance` sees only the arrays that are known already, and the large ones of one call.
enum class CensusExtent : uint8_t { none, glance, full };

class CensusPace {
 public:
  static constexpr double kRegularShare = 0.002;
  static constexpr double kLargeShare = 0.001;

  /// Brings the credits and the price up to date, before any of the questions below.
  void advance(int64_t now_ns, int64_t arrays) {
    arrays_ = arrays;
    const auto elapsed_ns = static_cast<double>(now_ns_ != 0 ? now_ns - now_ns_ : 0);
    // What follows a long wait may be as short as what follows a compile.
    if (now_ns - now_ns_ > 4 * kMostGapNs) loop_start_ns_ = now_ns - kLeastGapNs;
    now_ns_ = now_ns;
    regular_ns_ = std::min(regular_ns_ + kRegularShare * elapsed_ns,
                           std::max(kFirstRegularNs, kSavedCensuses * price_ns()));
    large_ns_ =
        std::min(large_ns_ + kLargeShare * elapsed_ns, std::max(kFirstLargeNs, 2 * price_ns()));
  }

  void note_compile() { loop_start_ns_ = now_ns_; }

  /// When to ask `admits_regular` next.
  [[nodiscard]] int64_t due_ns() const {
    const int64_t gap_ns = std::clamp((census_ns_ - loop_start_ns_) / 5, kLeastGapNs, kMostGapNs);
    const int64_t wanted_ns = std::max(census_ns_ + gap_ns, loop_start_ns_ + kLeastGapNs);
    return std::max(std::min(wanted_ns, census_ns_ + 2 * kMostGapNs), affordable_ns_);
  }

  bool admits_regular() {
    if (now_ns_ < due_ns()) return false;
    if (regular_ns_ >= price_ns()) return true;
    affordable_ns_ = now_ns_ + kMostGapNs / 4;
    return false;
  }

  [[nodiscard]] bool is_large(int64_t bytes, bool is_first_run) const {
    return bytes >= std::max((is_first_run ? 1 : 8) * kMebibyte, peak_bytes_ / 16);
  }

  /// For a call that has allocated so much. One that is new, or far larger than the last, may
  /// overdraw, so that a loop of large calls cannot hide it.
  [[nodiscard]] CensusExtent after_allocating(int64_t bytes, bool is_first_run) const {
    if (!is_large(bytes, is_first_run)) return CensusExtent::none;
    const bool stands_out = is_first_run || bytes / 2 >= large_bytes_;
    if (large_ns_ + (stands_out ? kOverdraftNs : 0) >= price_ns()) return CensusExtent::full;
    return stands_out && bytes >= std::max(16 * kMebibyte, peak_bytes_ / 4) ? CensusExtent::glance
                                                                            : CensusExtent::none;
  }

  /// Whether to find out which program a call ran, if it may have been one so large.
  [[nodiscard]] bool admits_search(int64_t bytes) const {
    return large_ns_ > -kOverdraftNs && after_allocating(bytes, false) != CensusExtent::none;
  }
  void pay_for_search(int64_t cost_ns) {
    large_ns_ -= std::min(static_cast<double>(cost_ns), kLongestFixedNs);
  }

  [[nodiscard]] bool admits_last() const { return regular_ns_ + large_ns_ >= price_ns(); }

  /// The most that a census is held to cost, as a collection of garbage may fall into it.
  [[nodiscard]] int64_t most_cost_ns() const {
    return static_cast<int64_t>(kLongestFixedNs + 4 * kNewArrayNs * static_cast<double>(arrays_));
  }

  void pay_for_regular(int64_t cost_ns, int64_t found_bytes) {
    rises_ = found_bytes >= found_bytes_ + kMebibyte / 4 ? rises_ + 1 : 0;
    found_bytes_ = found_bytes;
    const auto paid_ns = static_cast<double>(cost_ns);
    note_census(CensusExtent::full, paid_ns, found_bytes);
    const double spared_ns = rises_ >= 3 ? std::min(paid_ns, rising_ns_) : 0;
    rising_ns_ -= spared_ns;
    regular_ns_ -= paid_ns - spared_ns;
    // Saved credit is to last as long again as the loop has.
    const double saved_ns = std::max(regular_ns_, 0.0) + (rises_ >= 3 ? rising_ns_ : 0);
    const auto loop_ns = static_cast<double>(std::max(now_ns_ - loop_start_ns_, kShortLoopNs));
    const double share = std::min(kMostShare, kRegularShare + saved_ns / loop_ns);
    affordable_ns_ = now_ns_ + static_cast<int64_t>(paid_ns / share);
  }

  void pay_for_large(CensusExtent extent, int64_t bytes, int64_t cost_ns, int64_t found_bytes) {
    note_census(extent, static_cast<double>(cost_ns), found_bytes);
    large_ns_ -= static_cast<double>(cost_ns);
    large_bytes_ = bytes;
  }

 private:
  static constexpr int64_t kMebibyte = int64_t{1} << 20U;
  static constexpr int64_t kLeastGapNs = 4'000'000;
  static constexpr int64_t kMostGapNs = 200'000'000;
  static constexpr double kFirstRegularNs = 6e6;
  static constexpr double kFirstLargeNs = 2e6;
  static constexpr double kRisingNs = 10e6;
  static constexpr double kOverdraftNs = 2e6;
  static constexpr double kSavedCensuses = 16;
  static constexpr int64_t kShortLoopNs = 150'000'000;
  static constexpr double kMostShare = 0.04;
  static constexpr double kNewArrayNs = 3000;
  static constexpr double kLongestFixedNs = 600e3;

  [[nodiscard]] double price_ns() const {
    return arrays_ < counted_
               ? cost_ns_ * static_cast<double>(arrays_) / static_cast<double>(counted_)
               : cost_ns_ + kNewArrayNs * static_cast<double>(arrays_ - counted_);
  }

  void note_census(CensusExtent extent, double paid_ns, int64_t found_bytes) {
    peak_bytes_ = std::max(peak_bytes_, found_bytes);
    if (extent == CensusExtent::full) {
      census_ns_ = now_ns_;
      cost_ns_ = paid_ns;
      counted_ = arrays_;
    }
  }

  double regular_ns_ = kFirstRegularNs;
  double large_ns_ = kFirstLargeNs;
  /// Given once, and only while census after census finds more: a leak makes them dearer.
  double rising_ns_ = kRisingNs;
  int rises_ = 0;
  int64_t found_bytes_ = 0;
  int64_t now_ns_ = 0;
  int64_t arrays_ = 0;
  int64_t loop_start_ns_ = 0;
  int64_t affordable_ns_ = 0;
  int64_t peak_bytes_ = 0;
  int64_t large_bytes_ = 0;  // of the last call that got a census for its size

  // Of the last full census.
  int64_t census_ns_ = 0;
  int64_t counted_ = 0;
  double cost_ns_ = 0;
};

}  // namespace gapscope::collector::jax
