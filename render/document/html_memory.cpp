#include "render/document/html_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/document/html_plot.h"
#include "render/document/html_text.h"
#include "trace/model/memory_stretches.h"

namespace gapscope::render {
namespace {

/// A limit further above the highest level would flatten the plot.
constexpr int64_t kFurthestLimitFactor = 3;
constexpr uint32_t kLimitColour = 0xe5484d;

/// The least of 1, 2, 5, 10, 20 and so on that divides `range` into no more than `parts`.
int64_t round_stride(int64_t range, int64_t parts) {
  for (int64_t decade = 1;; decade *= 10) {
    for (const int64_t factor : {1, 2, 5}) {
      if (factor * decade >= (range + parts - 1) / parts) return factor * decade;
    }
  }
}

std::string line_entry(uint32_t colour, std::string_view style, std::string_view name) {
  return fmt::format(
      R"(<span><i style="width:18px;height:3px;border-top:2px {} #{:06x}"></i>{}</span> )", style,
      colour, html_text(name));
}

class MemoryDrawing {
 public:
  MemoryDrawing(Interval time, int64_t highest_bytes)
      : time_(time),
        stride_bytes_(round_stride(highest_bytes, 5)),
        top_bytes_((highest_bytes / stride_bytes_ + 1) * stride_bytes_) {}

  [[nodiscard]] std::string axes() const {
    std::string out;
    for (int64_t bytes = 0; bytes <= top_bytes_; bytes += stride_bytes_) {
      out += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                         R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
                         kAreaLeft, kAreaRight, y_of(bytes), kAreaLeft - 8,
                         bytes > 0 ? byte_size(bytes) : "0");
    }
    const int64_t stride_ns = round_stride(time_.duration_ns(), 10);
    for (int64_t ns = 0; ns <= time_.duration_ns(); ns += stride_ns) {
      const double x = x_of(time_.start_ns + ns);
      out += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/>)"
                         R"(<text x="{0:.1f}" y="{1}" dy="20" text-anchor="{3}">{4}</text>)",
                         x, kAreaBottom, kAreaBottom + 5, x > kAreaRight - 25 ? "end" : "middle",
                         ns > 0 ? duration(ns) : "0");
    }
    return out;
  }

  /// Its outline keeps a level that never changes, or a peak of one moment, in sight.
  [[nodiscard]] std::string band(std::span<const MemoryStretch> stretches, uint32_t colour,
                                 std::string_view name) const {
    std::string path = fmt::format("M{:.1f} {:.1f}", x_of(stretches.front().at.start_ns),
                                   y_of(stretches.front().most_bytes));
    for (const MemoryStretch& stretch : stretches)
      path += step_to(stretch.most_bytes, stretch.at.end_ns);
    for (const MemoryStretch& stretch : std::views::reverse(stretches))
      path += step_to(stretch.least_bytes, stretch.at.start_ns);
    const int64_t most_bytes =
        std::ranges::max(stretches, {}, &MemoryStretch::most_bytes).most_bytes;
    return fmt::format(
        R"(<path d="{0}Z" stroke="#{1:06x}" stroke-width="1.5" fill="#{1:06x}" fill-opacity="0.3">)"
        R"(<title>{2}: at most {3}</title></path>)",
        path, colour, html_text(name), byte_size(most_bytes));
  }

  /// Empty if there are no outer bytes.
  [[nodiscard]] std::string outer_line(std::span<const MemoryStretch> stretches,
                                       uint32_t colour) const {
    std::string path;
    bool is_drawing = false;
    for (const MemoryStretch& stretch : stretches) {
      const bool was_drawing = std::exchange(is_drawing, stretch.outer_bytes > 0);
      if (!is_drawing) continue;
      if (!was_drawing)
        path += fmt::format("M{:.1f} {:.1f}", x_of(stretch.at.start_ns), y_of(stretch.outer_bytes));
      path += step_to(stretch.outer_bytes, stretch.at.end_ns);
    }
    if (path.empty()) return {};
    return fmt::format(
        R"(<path d="{}" stroke="#{:06x}" stroke-width="1.5" stroke-dasharray="6 3" fill="none"/>)",
        path, colour);
  }

  [[nodiscard]] std::string limit_line(int64_t bytes) const {
    return fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#{:06x}" stroke-width="2"/>)", kAreaLeft,
                       y_of(bytes), kAreaRight, kLimitColour);
  }

 private:
  static constexpr double kAreaLeft = 70;
  static constexpr double kAreaRight = 1030;
  static constexpr double kAreaTop = 10;
  static constexpr double kAreaBottom = 190;

  [[nodiscard]] double x_of(int64_t time_ns) const {
    return kAreaLeft +
           (kAreaRight - kAreaLeft) * ratio(time_ns - time_.start_ns, time_.duration_ns());
  }
  [[nodiscard]] double y_of(int64_t bytes) const {
    return kAreaBottom - (kAreaBottom - kAreaTop) * ratio(bytes, top_bytes_);
  }
  [[nodiscard]] std::string step_to(int64_t bytes, int64_t until_ns) const {
    return fmt::format("V{:.1f}H{:.1f}", y_of(bytes), x_of(until_ns));
  }

  Interval time_;
  int64_t stride_bytes_;
  int64_t top_bytes_;
};

std::vector<MemoryStretch> stretches_of(const MemoryPlot::Series& series, int64_t end_ns) {
  std::vector<MemoryStretch> readings;
  readings.reserve(series.points.size());
  for (const analyzers::MemoryPoint& point : series.points) {
    readings.push_back(
        {{point.start_ns, point.end_ns}, point.least_bytes, point.most_bytes, point.outer_bytes});
  }
  return without_gaps(readings, end_ns);
}

}  // namespace

std::string html_memory(const MemoryPlot& plot) {
  Interval time = kNoInterval;
  int64_t highest_bytes = 0;
  for (const MemoryPlot::Series& series : plot.series) {
    for (const analyzers::MemoryPoint& point : series.points) {
      time.cover({point.start_ns, std::max(point.start_ns, point.end_ns)});
      highest_bytes = std::max({highest_bytes, point.most_bytes, point.outer_bytes});
    }
  }
  if (highest_bytes == 0) return {};
  time.end_ns = std::max(time.end_ns, time.start_ns + 1);
  const bool shows_limit =
      plot.limit_bytes > 0 && plot.limit_bytes / kFurthestLimitFactor <= highest_bytes;
  const MemoryDrawing drawing(time, std::max(highest_bytes, shows_limit ? plot.limit_bytes : 0));
  std::string svg = drawing.axes();
  std::string legend;
  for (size_t i = 0; i < plot.series.size(); ++i) {
    const MemoryPlot::Series& series = plot.series[i];
    if (series.points.empty()) continue;
    const std::vector<MemoryStretch> stretches = stretches_of(series, time.end_ns);
    const std::string outer = drawing.outer_line(stretches, series_colour(i));
    svg += drawing.band(stretches, series_colour(i), series.name) + outer;
    legend += legend_entry(series_colour(i), series.name);
    if (!outer.empty()) legend += line_entry(series_colour(i), "dashed", series.outer_name);
  }
  const std::string limit = "limit, " + byte_size(plot.limit_bytes);
  if (shows_limit) {
    svg += drawing.limit_line(plot.limit_bytes);
    legend += line_entry(kLimitColour, "solid", limit);
  } else if (plot.limit_bytes > 0) {
    legend += fmt::format("<span>{}, is far above</span>", "the " + limit);
  }
  return fmt::format(R"(<figure><figcaption class="legend"><b>{0}</b> {1}</figcaption>)"
                     R"(<svg viewBox="0 0 1040 218" role="img" aria-label="{0}">{2}</svg></figure>)"
                     "\n",
                     html_text(plot.title), legend, svg);
}

}  // namespace gapscope::render
