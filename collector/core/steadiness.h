// Follows the speed of a program's steps, in stretches of a quarter of a second or more.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace gapscope::collector {

/// Running totals.
struct Progress {
  int64_t time_ns = 0;
  /// Marked steps, or in a program that marks none, operators.
  int64_t work = 0;
  bool is_marked = false;
  /// The ticks that found the main thread blocked.
  int64_t waits = 0;
  int64_t imports = 0;
};

class Steadiness {
 public:
  /// At each tick. If the program has settled on another speed, returns how long it kept the last.
  int64_t advance(const Progress& now) {
    if (now.is_marked != start_.is_marked || start_.time_ns == 0) {
      *this = {};
      start_ = last_ = now;
      worked_at_ns_ = now.time_ns;
    }
    const Progress before = std::exchange(last_, now);
    const int64_t gap_ns = now.time_ns - worked_at_ns_;
    longest_gap_ns_ = std::max(longest_gap_ns_, gap_ns);
    if (gap_ns > kOverdue * usual_gap_ns_) calm_ns_ = 0;
    if (now.work == before.work) return 0;
    worked_at_ns_ = now.time_ns;
    // Between windows, operators are counted by chance, and a few would be mostly noise.
    const bool has_enough = now.is_marked || now.work - start_.work >= kLeastOperators;
    const int64_t stretch_ns = has_enough ? kShortestStretchNs : kLongestStretchNs;
    return now.time_ns - start_.time_ns >= stretch_ns ? end_stretch(now) : 0;
  }

  /// Leaves the stretch so far unjudged, as when recording operators has slowed it.
  void skip() {
    start_ = last_;
    longest_gap_ns_ = 0;
  }

  /// For how long it has worked at its present speed, not counting interruptions.
  [[nodiscard]] int64_t steady_ns() const { return steady_ns_; }
  /// Whether the last half second had the usual speed, and no step is overdue.
  [[nodiscard]] bool is_calm() const { return calm_ns_ >= kCalmNs; }

 private:
  static constexpr int64_t kShortestStretchNs = 250'000'000;
  static constexpr int64_t kLongestStretchNs = 2'000'000'000;
  static constexpr int64_t kLeastOperators = 32'768;
  static constexpr int64_t kCalmNs = 500'000'000;
  static constexpr int64_t kOverdue = 2;
  /// Work is seen only at ticks.
  static constexpr int64_t kLeastGapNs = 30'000'000;
  /// A shared machine's speed changes by nearly as much.
  static constexpr double kOtherSpeed = 1.4;

  int64_t end_stretch(const Progress& now) {
    const int64_t elapsed_ns = now.time_ns - start_.time_ns;
    const double speed =
        static_cast<double>(now.work - start_.work) / static_cast<double>(elapsed_ns);
    const int64_t gap_ns = std::max(longest_gap_ns_, kLeastGapNs);
    skip();
    if (speed < usual_speed_ * kOtherSpeed && usual_speed_ < speed * kOtherSpeed) {
      steady_ns_ += elapsed_ns;
      unusual_ns_ = 0;
      if (gap_ns <= kOverdue * usual_gap_ns_) calm_ns_ += elapsed_ns;
      return 0;
    }
    calm_ns_ = 0;
    // One stretch may hold an evaluation or a checkpoint, however long.
    const bool is_again = std::exchange(unusual_ns_, unusual_ns_ + elapsed_ns) > 0;
    if (steady_ns_ > 0 && (!is_again || unusual_ns_ < kLongestStretchNs / 2)) return 0;
    usual_speed_ = speed;
    usual_gap_ns_ = gap_ns;
    unusual_ns_ = 0;
    return std::exchange(steady_ns_, 0);
  }

  Progress start_;  // of the stretch
  Progress last_;
  int64_t worked_at_ns_ = 0;
  int64_t longest_gap_ns_ = 0;

  double usual_speed_ = 0;
  int64_t usual_gap_ns_ = 0;
  int64_t steady_ns_ = 0;
  int64_t calm_ns_ = 0;
  int64_t unusual_ns_ = 0;
};

}  // namespace gapscope::collector
