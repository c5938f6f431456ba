// Decides how closely a program is watched. One that keeps making the same step, and waits for
// nothing, tells less with each sample, and so is looked at less often:
//
//   steady for      0 s    0.5 s    4 s
//   ticks           all    1 in 4
//   samples         all             1 in 2
//
// With still fewer samples, a small checkpoint could fall between two of them.
//
// A step that is overdue, a wait, or a change of speed brings the full rate back at once. After
// half a second of the usual steps it goes on where it was; a new speed that lasts starts anew.
//
// A long run of imports gets 1 sample in 4 too, since its deep stacks cost several times as much.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "trace/model/sample_rows.h"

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

class Pace {
 public:
  static constexpr int kLongestStride = kMostSampleRows;

  /// At each tick. Returns whether the program has settled on another speed than it had.
  bool advance(const Progress& now) {
    if (now.is_marked != start_.is_marked || start_.time_ns == 0) {
      *this = {};
      start_ = last_ = now;
      worked_at_ns_ = now.time_ns;
    }
    const Progress before = std::exchange(last_, now);
    note_imports(before);
    const int64_t gap_ns = now.time_ns - worked_at_ns_;
    longest_gap_ns_ = std::max(longest_gap_ns_, gap_ns);
    if (gap_ns > kOverdue * usual_gap_ns_ || now.waits - start_.waits > kMostWaits) calm_ns_ = 0;
    if (now.work == before.work) return false;
    worked_at_ns_ = now.time_ns;
    const int64_t elapsed_ns = now.time_ns - start_.time_ns;
    // Between windows, operators are counted by chance, and a few would be mostly noise.
    const bool has_enough = now.is_marked || now.work - start_.work >= kLeastOperators;
    return elapsed_ns >= (has_enough ? kShortestStretchNs : kLongestStretchNs) && end_stretch(now);
  }

  /// Leaves the stretch so far unjudged, as when recording operators has slowed it.
  void skip() {
    start_ = last_;
    longest_gap_ns_ = 0;
  }

  /// How many ticks one may stand for.
  [[nodiscard]] int tick_stride() const { return calm_ns_ >= kCalmNs ? kLongestStride : 1; }
  /// Likewise for the samples of running threads.
  [[nodiscard]] int sample_stride() const {
    if (imported_at_ns_ - importing_since_ns_ >= kLongImportNs) return kLongestStride;
    return calm_ns_ >= kCalmNs && steady_ns_ >= kHalvingNs ? 2 : 1;
  }

  [[nodiscard]] int64_t steady_ns() const { return steady_ns_; }

 private:
  static constexpr int64_t kShortestStretchNs = 250'000'000;
  static constexpr int64_t kLongestStretchNs = 2'000'000'000;
  static constexpr int64_t kLeastOperators = 32'768;
  static constexpr int64_t kCalmNs = 500'000'000;
  /// A thousand samples, which give a share to within 3 points.
  static constexpr int64_t kHalvingNs = 4'000'000'000;
  /// In one stretch, or 6% of the shortest.
  static constexpr int64_t kMostWaits = 4;
  static constexpr int64_t kOverdue = 2;
  /// Work is seen only at ticks.
  static constexpr int64_t kLeastGapNs = 30'000'000;
  /// A shared machine's speed changes by nearly as much.
  static constexpr double kOtherSpeed = 1.4;

  static constexpr int64_t kLongImportNs = 40'000'000;
  static constexpr int64_t kBetweenImportsNs = 12'000'000;

  void note_imports(const Progress& before) {
    if (last_.time_ns - imported_at_ns_ > kBetweenImportsNs)
      importing_since_ns_ = imported_at_ns_ = last_.time_ns;
    if (last_.imports != before.imports) imported_at_ns_ = last_.time_ns;
  }

  bool end_stretch(const Progress& now) {
    const int64_t elapsed_ns = now.time_ns - start_.time_ns;
    const double speed =
        static_cast<double>(now.work - start_.work) / static_cast<double>(elapsed_ns);
    const bool has_waited = now.waits - start_.waits > kMostWaits;
    const int64_t gap_ns = std::max(longest_gap_ns_, kLeastGapNs);
    skip();
    if (speed < usual_speed_ * kOtherSpeed && usual_speed_ < speed * kOtherSpeed) {
      steady_ns_ += elapsed_ns;
      unusual_ns_ = 0;
      if (!has_waited && gap_ns <= kOverdue * usual_gap_ns_) calm_ns_ += elapsed_ns;
      return false;
    }
    calm_ns_ = 0;
    // One stretch may hold an evaluation or a checkpoint, however long.
    const bool is_again = std::exchange(unusual_ns_, unusual_ns_ + elapsed_ns) > 0;
    if (steady_ns_ > 0 && (!is_again || unusual_ns_ < kLongestStretchNs / 2)) return false;
    usual_speed_ = speed;
    usual_gap_ns_ = gap_ns;
    unusual_ns_ = 0;
    return std::exchange(steady_ns_, 0) >= kHalvingNs;
  }

  Progress start_;  // of the stretch
  Progress last_;
  int64_t worked_at_ns_ = 0;
  int64_t longest_gap_ns_ = 0;
  int64_t importing_since_ns_ = 0;
  int64_t imported_at_ns_ = 0;

  double usual_speed_ = 0;
  int64_t usual_gap_ns_ = 0;
  int64_t steady_ns_ = 0;
  int64_t calm_ns_ = 0;
  int64_t unusual_ns_ = 0;
};

}  // namespace gapscope::collector
