#include "render/document/html_roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/quantities.h"
#include "render/document/html_text.h"

namespace gapscope::render {
namespace {

constexpr double kRoofLeft = 100;
constexpr double kRoofWidth = 920;
constexpr double kRoofTop = 10;
constexpr double kRoofHeight = 300;
constexpr double kWidestRatio = 1e6;
constexpr size_t kNumberedPoints = 9;
constexpr double kLabelRoom = 14;

struct LogAxis {
  LogAxis(double least, double most) : high(most), low(std::max(least, most / kWidestRatio)) {}

  [[nodiscard]] double share(double value) const {
    return std::clamp(std::log(value / low) / std::log(high / low), 0.0, 1.0);
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> all;
    const auto first = static_cast<int>(std::floor(std::log10(low)));
    for (int decade = first; decade <= first + 7; ++decade) {
      for (const double step :
           high / low < 1000 ? std::vector<double>{1, 2, 5} : std::vector{1.0}) {
        if (const double tick = step * std::pow(10, decade); tick >= low && tick <= high)
          all.push_back(tick);
      }
    }
    return all;
  }

  double high;
  double low;
};

}  // namespace

std::string html_roofline(const RooflinePlot& plot) {
  if (plot.points.empty() || plot.peak_flops_per_s <= 0 || plot.peak_bytes_per_s <= 0) return {};
  const double ridge = plot.peak_flops_per_s / plot.peak_bytes_per_s;
  const auto intensities =
      std::ranges::minmax(plot.points, {}, &RooflinePlot::Point::flops_per_byte);
  const auto rates = std::ranges::minmax(plot.points, {}, &RooflinePlot::Point::flops_per_s);
  const LogAxis across(std::min(intensities.min.flops_per_byte / 1.5, ridge / 4),
                       std::max(1.5 * intensities.max.flops_per_byte, 4 * ridge));
  const LogAxis up(std::min(rates.min.flops_per_s / 1.5, plot.peak_flops_per_s / 4),
                   1.3 * std::max(rates.max.flops_per_s, plot.peak_flops_per_s));
  const auto x_of = [&](double intensity) {
    return kRoofLeft + kRoofWidth * across.share(intensity);
  };
  const auto y_of = [&](double rate) { return kRoofTop + kRoofHeight * (1 - up.share(rate)); };
  std::string svg;
  for (const double tick : up.ticks()) {
    svg +=
        fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                    R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
                    kRoofLeft, kRoofLeft + kRoofWidth, y_of(tick), kRoofLeft - 8, flop_rate(tick));
  }
  for (const double tick : across.ticks()) {
    svg += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/>)"
                       R"(<text x="{0:.1f}" y="{2}" dy="18" text-anchor="middle">{3:g}</text>)",
                       x_of(tick), kRoofTop, kRoofTop + kRoofHeight, tick);
  }
  const double foot = std::max(across.low, up.low / plot.peak_bytes_per_s);
  svg += fmt::format(
      R"svg(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}H{}" fill="none" stroke="var(--ink)" stroke-width="2"/>)svg"
      R"(<text x="{}" y="{:.1f}" dy="-6" text-anchor="end">peak {}</text>)"
      R"(<text x="{}" y="{}" dy="38" text-anchor="middle">FLOPs for each byte</text>)",
      x_of(foot), y_of(foot * plot.peak_bytes_per_s), x_of(ridge), y_of(plot.peak_flops_per_s),
      kRoofLeft + kRoofWidth, kRoofLeft + kRoofWidth - 4, y_of(plot.peak_flops_per_s),
      flop_rate(plot.peak_flops_per_s), kRoofLeft + kRoofWidth / 2, kRoofTop + kRoofHeight);
  std::string key;
  std::vector<std::pair<double, double>> labelled;
  for (size_t number = 1; const RooflinePlot::Point& point : plot.points) {
    const double radius = 3 + 20 * std::sqrt(std::clamp(point.share, 0.0, 1.0));
    svg += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}" fill="#0072b2" fill-opacity="0.45"><title>{}</title></circle>)",
        x_of(point.flops_per_byte), y_of(point.flops_per_s), radius,
        html_text(fmt::format("{}: {} of the step, {}", point.name, percent(point.share),
                              flop_rate(point.flops_per_s))));
    const double x = x_of(point.flops_per_byte);
    const double y = y_of(point.flops_per_s);
    const bool is_crowded = std::ranges::any_of(labelled, [&](const auto& other) {
      return std::hypot(other.first - x, other.second - y) < kLabelRoom;
    });
    if (number > kNumberedPoints || is_crowded) continue;
    labelled.emplace_back(x, y);
    svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" dx="3" dy="4">{}</text>)", x + radius, y,
                       number);
    key += fmt::format("<span>{}. {}</span> ", number++, html_text(point.name));
  }
  return fmt::format(
      R"(<figure><figcaption class="legend"><b>Roofline.</b> Under the slope, memory limits a kernel, and under the flat )"
      R"(part, arithmetic. One whose data fit a cache can rise above the slope. Larger dots take more time.</figcaption>)"
      R"(<svg viewBox="0 0 1040 356" role="img" aria-label="Roofline">{}</svg><div class="legend">{}</div></figure>)"
      "\n",
      svg, key);
}

}  // namespace gapscope::render
