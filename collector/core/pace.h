// Decides how closely a program is watched: closely while it does something new, and less once more
// samples would not change the answer.
//
//                                          ticks    samples
//   a long run of imports                  1 in 4   1 in 4, as their deep stacks cost much more
//   half a second after anything new       all      all
//   waits that have recurred for 1 s       1 in 2
//   those that have for 4 s, or none       1 in 4
//   after 4 s of work                               1 in 2
//
// New is the start, the first wait for a second, and an overdue step or another
// speed after calm ones. With still fewer samples, a small checkpoint could fall between two.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "collector/core/steadiness.h"
#include "trace/model/sample_rows.h"

namespace gapscope::collector {

class Pace {
 public:
  static constexpr int kLongestStride = kMostSampleRows;

  /// At each tick. Returns whether the program has left a speed that it had kept for long.
  bool advance(const Progress& now) {
    if (last_.time_ns == 0) {
      last_ = now;
      news_at_ns_ = now.time_ns;
    }
    const Progress before = std::exchange(last_, now);
    const bool was_calm = steps_.is_calm();
    const bool has_changed = steps_.advance(now) >= kEnoughNs;
    if (was_calm && !steps_.is_calm()) news_at_ns_ = now.time_ns;
    // Loading and compiling do not count, as they say nothing of the steps.
    if (now.work != before.work) worked_ns_ += now.time_ns - before.time_ns;
    const bool first_marks = now.is_marked && !std::exchange(has_marked_, true);
    if (has_changed || first_marks) worked_ns_ = 0;
    if (now.waits != before.waits && waits_.add(before.time_ns, now.time_ns))
      news_at_ns_ = now.time_ns;
    if (now.imports != before.imports) imports_.add(before.time_ns, now.time_ns);
    // An import among the steps is a late one, or one that fails each time.
    if (now.work != before.work) imports_ = kNoImports;
    if (is_importing()) {
      news_at_ns_ = 0;
      waits_ = kNoWaits;
    }
    return has_changed;
  }

  /// Leaves the stretch so far unjudged, as when recording operators has slowed it.
  void skip() { steps_.skip(); }

  /// How many ticks one may stand for.
  [[nodiscard]] int tick_stride() const {
    if (is_importing()) return kLongestStride;
    if (has_news()) return 1;
    if (!waits_.goes_on_at(last_.time_ns) || waits_.length_ns() >= kEnoughNs) return kLongestStride;
    return waits_.length_ns() >= kEnoughNs / 4 ? 2 : 1;
  }
  /// Likewise for the samples of running threads.
  [[nodiscard]] int sample_stride() const {
    if (is_importing()) return kLongestStride;
    return !has_news() && std::max(worked_ns_, steady_ns()) >= kEnoughNs ? 2 : 1;
  }

  [[nodiscard]] bool is_importing() const {
    return last_.time_ns - imports_.last_ns <= kAfterImportNs &&
           imports_.length_ns() >= kLongImportNs;
  }
  [[nodiscard]] int64_t steady_ns() const { return steps_.steady_ns(); }

 private:
  /// Things of one kind that follow each other with no long gap.
  struct Streak {
    /// For one between two ticks. Returns whether it begins a streak.
    bool add(int64_t after_ns, int64_t by_ns) {
      const bool begins = !goes_on_at(after_ns);
      if (begins) first_ns = by_ns;
      last_ns = by_ns;
      return begins;
    }
    [[nodiscard]] bool goes_on_at(int64_t time_ns) const {
      return last_ns != 0 && time_ns - last_ns <= longest_gap_ns;
    }
    [[nodiscard]] int64_t length_ns() const { return last_ns - first_ns; }

    int64_t longest_gap_ns;
    int64_t first_ns;
    int64_t last_ns;
  };

  /// A thousand samples, which give a share to within 3 points.
  static constexpr int64_t kEnoughNs = 4'000'000'000;
  static constexpr int64_t kNewsNs = 500'000'000;
  static constexpr int64_t kLongImportNs = 40'000'000;
  static constexpr Streak kNoWaits{1'000'000'000, 0, 0};
  /// Loading a library or a full collection does not end a run of imports, but might be the work.
  static constexpr Streak kNoImports{500'000'000, 0, 0};
  static constexpr int64_t kAfterImportNs = 12'000'000;

  [[nodiscard]] bool has_news() const { return last_.time_ns - news_at_ns_ < kNewsNs; }

  Steadiness steps_;
  Streak waits_ = kNoWaits;
  Streak imports_ = kNoImports;
  Progress last_;
  int64_t news_at_ns_ = 0;
  int64_t worked_ns_ = 0;
  bool has_marked_ = false;
};

}  // namespace gapscope::collector
