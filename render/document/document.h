// Anything laid out for reading, before it is given a format: a headline, and sections of tables,
// sentences and charts. This folder has a writer for each format. All text in a document is raw:
// escaping is the job of the writer, so that no name from a trace can become markup.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/call_tree.h"
#include "analyzers/results/category.h"
#include "analyzers/results/memory.h"
#include "base/estimate.h"

namespace gapscope::render {

struct Column {
  enum class Style { text, code, number, bar };
  std::string heading;
  Style style = Style::text;
};

struct Row {
  /// One for each column; that of a bar column is ignored.
  std::vector<std::string> cells;
  /// What the bar column shows, as shares of `Section::bar_whole_ns`.
  analyzers::Ledger bar;
  /// A line of source to quote under the row.
  std::string quote;
  /// Sentences to put under the row.
  std::vector<std::string> notes;
};

/// Times with their intervals, on a logarithmic scale.
struct Plot {
  struct Series {
    std::string name;
    /// In nanoseconds, one for each tick.
    std::vector<std::optional<Estimate>> points;
  };
  std::string title;
  std::vector<std::string> ticks;
  std::vector<Series> series;
  bool is_joined = false;
};

/// Kernels by their FLOPs for each byte and for each second, under what the hardware allows.
struct RooflinePlot {
  struct Point {
    std::string name;
    double flops_per_byte = 0;
    double flops_per_s = 0;
    /// Of the step, for its size.
    double share = 0;
  };
  double peak_flops_per_s = 0;
  double peak_bytes_per_s = 0;
  std::vector<Point> points;
};

/// Bytes over time.
struct MemoryPlot {
  struct Series {
    std::string name;
    /// What `outer_bytes` stand for, as in "reserved".
    std::string outer_name;
    std::vector<analyzers::MemoryPoint> points;
  };
  std::string title;
  std::vector<Series> series;
  /// 0 if it is not known.
  int64_t limit_bytes = 0;
};

struct Section {
  std::string heading;
  std::vector<Column> columns;
  std::vector<Row> rows;
  int64_t bar_whole_ns = 0;
  /// Values over time, for the formats that can draw them.
  std::vector<int64_t> chart_ns;
  std::vector<std::string> paragraphs;
  std::vector<std::string> warnings;
  /// For the formats that can draw: charts, and a key to the colours of the bars.
  std::vector<Plot> plots;
  bool has_legend = false;
  /// A report as text leaves it out, unless it is asked for its details.
  bool is_detail = false;
  /// A flame graph, for the formats that can draw; none if it has no nodes.
  analyzers::CallTree flame;
  /// Likewise; none if it has no points.
  RooflinePlot roofline;
  std::vector<MemoryPlot> memory_plots;
};

struct Document {
  std::string title;
  std::string headline;
  std::vector<Section> sections;
};

/// For a terminal or a log. Sentences are wrapped at `width`.
std::string to_text(const Document& document, bool colour, size_t width = 100);
std::string to_markdown(const Document& document);
/// One page that needs no other file and runs no script.
std::string to_html(const Document& document);

}  // namespace gapscope::render
