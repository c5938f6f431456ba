#include "render/document/html_roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/quantities.h"
#include "render/document/html_text.h"

namespace gapscope::render {
namespace {

constexpr double kRoofLeft = 100;
constexpr double kRoofWidth = 920;
constexpr double kRoofTop = 10;
constexpr double kRoofHeight = 300;
constexpr int kMostDecades = 7;
constexpr size_t kNumberedPoints = 9;

/// From one power of ten to another.
struct Decades {
  Decades(double least, double most)
      : last(static_cast<int>(std::ceil(std::log10(most)))),
        first(std::clamp(static_cast<int>(std::floor(std::log10(least))), last - kMostDecades,
                         last - 1)) {}

  [[nodiscard]] double share(double value) const {
    return std::clamp((std::log10(value) - first) / (last - first), 0.0, 1.0);
  }

  int last;
  int first;
};

}  // namespace

std::string html_roofline(const RooflinePlot& plot) {
  if (plot.points.empty() || plot.peak_flops_per_s <= 0 || plot.peak_bytes_per_s <= 0) return {};
  const double ridge = plot.peak_flops_per_s / plot.peak_bytes_per_s;
  const auto intensities =
      std::ranges::minmax(plot.points, {}, &RooflinePlot::Point::flops_per_byte);
  const auto rates = std::ranges::minmax(plot.points, {}, &RooflinePlot::Point::flops_per_s);
  const Decades across(std::min(intensities.min.flops_per_byte / 1.2, ridge / 4),
                       std::max(1.2 * intensities.max.flops_per_byte, 4 * ridge));
  const Decades up(std::min(rates.min.flops_per_s / 1.2, plot.peak_flops_per_s / 4),
                   1.3 * std::max(rates.max.flops_per_s, plot.peak_flops_per_s));
  const auto x_of = [&](double intensity) {
    return kRoofLeft + kRoofWidth * across.share(intensity);
  };
  const auto y_of = [&](double rate) { return kRoofTop + kRoofHeight * (1 - up.share(rate)); };
  std::string svg;
  for (int decade = up.first; decade <= up.last; ++decade) {
    svg += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                       R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
                       kRoofLeft, kRoofLeft + kRoofWidth, y_of(std::pow(10, decade)), kRoofLeft - 8,
                       flop_rate(std::pow(10, decade)));
  }
  for (int decade = across.first; decade <= across.last; ++decade) {
    svg += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/>)"
                       R"(<text x="{0:.1f}" y="{2}" dy="18" text-anchor="middle">{3:g}</text>)",
                       x_of(std::pow(10, decade)), kRoofTop, kRoofTop + kRoofHeight,
                       std::pow(10, decade));
  }
  const double foot =
      std::max(std::pow(10, across.first), std::pow(10, up.first) / plot.peak_bytes_per_s);
  svg += fmt::format(
      R"svg(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}H{}" fill="none" stroke="var(--ink)" stroke-width="2"/>)svg"
      R"(<text x="{}" y="{:.1f}" dy="-6" text-anchor="end">peak {}</text>)"
      R"(<text x="{}" y="{}" dy="38" text-anchor="middle">FLOPs for each byte</text>)",
      x_of(foot), y_of(foot * plot.peak_bytes_per_s), x_of(ridge), y_of(plot.peak_flops_per_s),
      kRoofLeft + kRoofWidth, kRoofLeft + kRoofWidth - 4, y_of(plot.peak_flops_per_s),
      flop_rate(plot.peak_flops_per_s), kRoofLeft + kRoofWidth / 2, kRoofTop + kRoofHeight);
  std::string key;
  for (size_t number = 1; const RooflinePlot::Point& point : plot.points) {
    const double radius = 3 + 20 * std::sqrt(std::clamp(point.share, 0.0, 1.0));
    svg += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}" fill="#0072b2" fill-opacity="0.45"><title>{}</title></circle>)",
        x_of(point.flops_per_byte), y_of(point.flops_per_s), radius,
        html_text(fmt::format("{}: {} of the step, {}", point.name, percent(point.share),
                              flop_rate(point.flops_per_s))));
    if (number > kNumberedPoints) continue;
    svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" dy="13" text-anchor="middle">{}</text>)",
                       x_of(point.flops_per_byte), y_of(point.flops_per_s) + radius, number);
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
