#include "viewer/model/viewport.h"

#include <fmt/format.h>

#include "base/numbers.h"

namespace gapscope::viewer {
namespace {

constexpr int64_t kShortestViewNs = 20;
/// Keeps the difference of any two times within 64 bits.
constexpr int64_t kFarthestNs = (int64_t{1} << 61U) + (int64_t{1} << 58U);
constexpr double kEasingPerSecond = 22;

int64_t round_step_ns(double least_ns) {
  for (int64_t decade = 1;; decade *= 10) {
    for (const int64_t digit : {1, 2, 5}) {
      if (static_cast<double>(digit * decade) >= least_ns || decade > INT64_MAX / 100)
        return digit * decade;
    }
  }
}

}  // namespace

int64_t Viewport::time_at(double x_px) const {
  return time.start_ns + std::llround(std::clamp(x_px, 0.0, width_px) * ns_per_px());
}

Interval padded(Interval range, double share) {
  const int64_t margin_ns =
      std::llround(std::min(static_cast<double>(range.duration_ns()) * share, 1e17));
  return {range.start_ns - margin_ns, range.end_ns + margin_ns};
}

void Camera::set_bounds(Interval bounds) {
  bounds_ = padded(bounds.within({-kFarthestNs, kFarthestNs}), 0.03);
  bounds_.end_ns = std::max(bounds_.end_ns, bounds_.start_ns + kShortestViewNs);
  go_to(wanted_);
}

void Camera::go_to(Interval range) {
  const int64_t length_ns = std::clamp(range.duration_ns(), kShortestViewNs, bounds_.duration_ns());
  const int64_t start_ns = std::clamp(range.start_ns + (range.duration_ns() - length_ns) / 2,
                                      bounds_.start_ns, bounds_.end_ns - length_ns);
  wanted_ = {start_ns, start_ns + length_ns};
}

void Camera::zoom(double factor, double anchor) {
  const int64_t old_ns = wanted_.duration_ns();
  const double exact_ns = std::clamp(static_cast<double>(old_ns) * factor, double{kShortestViewNs},
                                     static_cast<double>(bounds_.duration_ns()));
  const int64_t new_ns = std::llround(factor > 1 ? std::ceil(exact_ns) : std::floor(exact_ns));
  const int64_t start_ns = wanted_.start_ns + scaled(old_ns - new_ns, anchor);
  go_to({start_ns, start_ns + new_ns});
}

void Camera::pan(double share_of_width) {
  const double by_ns = static_cast<double>(wanted_.duration_ns()) * share_of_width;
  go_to(shifted(wanted_, std::llround(std::clamp(by_ns, -1e18, 1e18))));
}

void Camera::advance(double seconds) {
  const double left = std::exp(-kEasingPerSecond * seconds);
  const auto ease = [&](int64_t from_ns, int64_t to_ns) {
    return to_ns + static_cast<int64_t>(static_cast<double>(from_ns - to_ns) * left);
  };
  shown_ = {ease(shown_.start_ns, wanted_.start_ns), ease(shown_.end_ns, wanted_.end_ns)};
  const int64_t off_ns = std::max(std::abs(shown_.start_ns - wanted_.start_ns),
                                  std::abs(shown_.end_ns - wanted_.end_ns));
  if (off_ns <= wanted_.duration_ns() / 500 || shown_.empty()) arrive();
}

std::string exact_time(int64_t ns, int64_t resolution_ns) {
  const int64_t size_ns = std::abs(ns);
  int64_t unit_ns = 1;
  size_t unit = 0;
  for (; unit < 3 && size_ns >= 1000 * unit_ns; ++unit) unit_ns *= 1000;
  std::string text = fmt::format("{}{}", ns < 0 ? "-" : "", size_ns / unit_ns);
  for (int64_t place_ns = unit_ns; place_ns > std::max<int64_t>(resolution_ns, 1);) {
    if (place_ns == unit_ns) text += '.';
    place_ns /= 10;
    text += static_cast<char>('0' + size_ns / place_ns % 10);
  }
  return ns == 0 ? "0" : fmt::format("{} {}", text, std::array{"ns", "us", "ms", "s"}[unit]);
}

std::vector<Tick> ticks_of(const Viewport& view, int64_t origin_ns, double spacing_px) {
  const int64_t step_ns = round_step_ns(spacing_px * view.ns_per_px());
  const int64_t since_ns = view.time.start_ns - origin_ns;
  const int64_t first_ns = (since_ns / step_ns + (since_ns % step_ns > 0 ? 1 : 0)) * step_ns;
  const bool counts_from_first = std::abs(first_ns) / step_ns >= 1000;
  std::vector<Tick> ticks;
  for (int64_t ns = first_ns; origin_ns + ns < view.time.end_ns; ns += step_ns) {
    ticks.push_back({origin_ns + ns, counts_from_first && ns != first_ns
                                         ? "+" + exact_time(ns - first_ns, step_ns)
                                         : exact_time(ns, step_ns)});
  }
  return ticks;
}

}  // namespace gapscope::viewer
