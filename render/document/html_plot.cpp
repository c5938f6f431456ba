#include "render/document/html_plot.h"

#include <fmt/format.h>
#include <cmath>

#include "base/quantities.h"
#include "render/document/html_text.h"

namespace gapscope::render {
namespace {

constexpr double kLeft = 70;
constexpr double kPlotWidth = 960;
constexpr double kTop = 10;
constexpr double kHeight = 180;
constexpr double kCharacterWidth = 7.5;
constexpr double kMostGridLines = 6;
constexpr double kLongestNs = 1e18;
/// From Okabe and Ito, and Tol.
constexpr std::array<uint32_t, 9> kColours = {0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9,
                                              0xd55e00, 0x8c6bc0, 0x999933, 0x888888};

std::string time_text(double ns) { return duration(std::llround(std::min(ns, kLongestNs))); }

/// Round times, from one at or below `low_ns` to one above `high_ns`.
std::vector<double> grid_between(double low_ns, double high_ns) {
  const double decades = std::log10(high_ns / low_ns);
  const double stride = std::pow(10, std::max(1.0, std::ceil(decades / kMostGridLines)));
  const std::vector<double> steps = decades < 2 ? std::vector<double>{1, 2, 5} : std::vector{1.0};
  std::vector<double> grid;
  for (int decade = 0; grid.empty() || grid.back() <= high_ns; ++decade) {
    for (const double step : steps) {
      const double ns = step * std::pow(stride, decade);
      if (ns <= low_ns) grid.clear();
      if (grid.empty() || grid.back() <= high_ns) grid.push_back(ns);
    }
  }
  return grid;
}

class Drawing {
 public:
  Drawing(const Plot& plot, double low_ns, double high_ns)
      : plot_(&plot),
        grid_(grid_between(low_ns, high_ns)),
        pitch_(kPlotWidth / static_cast<double>(plot.ticks.size())) {}

  [[nodiscard]] std::string axes() const {
    std::string out;
    for (const double ns : grid_) {
      out += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                         R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
                         kLeft, kLeft + kPlotWidth, y_of(ns), kLeft - 8, time_text(ns));
    }
    const auto longest = std::ranges::max(plot_->ticks, {}, &std::string::size).size();
    const auto stride =
        static_cast<size_t>(std::ceil(kCharacterWidth * static_cast<double>(longest + 1) / pitch_));
    for (size_t i = stride / 2; i < plot_->ticks.size(); i += stride) {
      out += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x_of(i),
                         kTop + kHeight + 20, html_text(plot_->ticks[i]));
    }
    return out;
  }

  [[nodiscard]] std::string marks(const Plot::Series& series, uint32_t colour) const {
    std::string path;
    std::string out;
    for (size_t i = 0; i < series.points.size(); ++i) {
      const std::optional<Estimate>& point = series.points[i];
      if (!point) continue;
      path +=
          fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x_of(i), y_of(point->expected));
      out += fmt::format(R"(<path d="M{0:.1f} {1:.1f}m-5 0h10m-5 0V{2:.1f}m-5 0h10"/>)"
                         R"(<circle cx="{0:.1f}" cy="{3:.1f}" r="3"><title>{4}</title></circle>)",
                         x_of(i), y_of(point->low), y_of(point->high), y_of(point->expected),
                         html_text(fmt::format("{} {}: {}", series.name, plot_->ticks[i],
                                               time_text(point->expected))));
    }
    if (plot_->is_joined) out += fmt::format(R"(<path d="{}" fill="none"/>)", path);
    return fmt::format(R"(<g stroke="#{0:06x}" fill="#{0:06x}" stroke-width="1.5">{1}</g>)", colour,
                       out);
  }

 private:
  [[nodiscard]] double x_of(size_t tick) const {
    return kLeft + pitch_ * (static_cast<double>(tick) + 0.5);
  }
  /// An interval may reach beyond the grid, and is cut there.
  [[nodiscard]] double y_of(double ns) const {
    const double share = std::log(ns / grid_.front()) / std::log(grid_.back() / grid_.front());
    return kTop + kHeight * (1 - std::clamp(share, 0.0, 1.0));
  }

  const Plot* plot_;
  std::vector<double> grid_;
  double pitch_;
};

}  // namespace

uint32_t series_colour(size_t series) { return kColours[series % kColours.size()]; }

std::string legend_entry(uint32_t colour, std::string_view name) {
  return fmt::format(R"(<span><i style="background:#{:06x}"></i>{}</span> )", colour,
                     html_text(name));
}

std::string to_html(const Plot& plot) {
  double low_ns = kLongestNs;
  double high_ns = 0;
  for (const Plot::Series& series : plot.series) {
    for (const std::optional<Estimate>& point : series.points) {
      if (!point) continue;
      low_ns = std::min(low_ns, std::max(point->low, point->expected / 2));
      high_ns = std::max(high_ns, std::min(point->high, 2 * point->expected));
    }
  }
  if (high_ns == 0) return {};
  const Drawing drawing(plot, std::max(low_ns, 1.0), std::clamp(high_ns, 1.0, kLongestNs));
  std::string marks;
  std::string legend;
  for (size_t i = 0; i < plot.series.size(); ++i) {
    const uint32_t colour = series_colour(i);
    marks += drawing.marks(plot.series[i], colour);
    if (!plot.series[i].name.empty()) legend += legend_entry(colour, plot.series[i].name);
  }
  return fmt::format(
      R"(<figure><figcaption class="legend"><b>{0}</b> {1}</figcaption>)"
      R"(<svg viewBox="0 0 1040 218" role="img" aria-label="{0}">{2}{3}</svg></figure>)"
      "\n",
      html_text(plot.title), legend, drawing.axes(), marks);
}

}  // namespace gapscope::render
