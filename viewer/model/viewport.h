// Maps time to pixels. The origin is subtracted in integers, since a double cannot hold an epoch
// time to the nanosecond.
#pragma once

#include <string>

#include "base/interval.h"

namespace gapscope::viewer {

struct Viewport {
  Interval time;
  double width_px = 1;

  [[nodiscard]] double ns_per_px() const {
    return static_cast<double>(time.duration_ns()) / width_px;
  }
  [[nodiscard]] double x_of(int64_t time_ns) const {
    return static_cast<double>(time_ns - time.start_ns) / ns_per_px();
  }
  [[nodiscard]] int64_t time_at(double x_px) const;
};

inline Interval shifted(Interval range, int64_t by_ns) {
  return {range.start_ns + by_ns, range.end_ns + by_ns};
}

/// With a share of its length added at each end.
Interval padded(Interval range, double share);

/// Where the view is and where it is going. It never leaves the bounds by more than a margin.
class Camera {
 public:
  [[nodiscard]] Interval shown() const { return shown_; }
  [[nodiscard]] Interval wanted() const { return wanted_; }
  [[nodiscard]] bool is_moving() const { return shown_ != wanted_; }

  void set_bounds(Interval bounds);
  void go_to(Interval range);
  /// A factor below 1 zooms in. What is at `anchor`, a share of the width, stays there.
  void zoom(double factor, double anchor);
  void pan(double share_of_width);
  void advance(double seconds);
  void arrive() { shown_ = wanted_; }

 private:
  Interval bounds_{0, 1000};
  Interval wanted_{0, 1000};
  Interval shown_{0, 1000};
};

struct Tick {
  int64_t time_ns = 0;
  std::string label;
};

/// Round times since `origin_ns`, at least `spacing_px` apart. Where whole times would be too long,
/// the first label is whole and the others count from it.
std::vector<Tick> ticks_of(const Viewport& view, int64_t origin_ns, double spacing_px);

/// "1.250004 s", with as many digits as `resolution_ns` needs.
std::string exact_time(int64_t ns, int64_t resolution_ns);

}  // namespace gapscope::viewer
