#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/document/document.h"
#include "render/document/html_flame.h"
#include "render/document/html_memory.h"
#include "render/document/html_plot.h"
#include "render/document/html_roofline.h"
#include "render/document/html_text.h"
#include "render/document/palette.h"

namespace gapscope::render {
namespace {

constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --ink: #1b1f24; --soft: #59636e; --paper: #fff; --rule: #d9dee3;
  --well: #f1f3f5; --note: #fff6d8; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ed; --soft: #9aa4af; --paper: #14171b;
  --rule: #343b43; --well: #22272d; --note: #3a3217; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1040px; margin: 0 auto; padding: 24px 16px 48px; }
h1 { font-size: 15px; font-weight: 400; color: var(--soft); margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 17px; margin: 32px 0 6px; }
.headline { font-size: 21px; font-weight: 600; line-height: 1.35; margin: 4px 0 20px; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; }
th { font-size: 13px; font-weight: 400; color: var(--soft); text-align: left; }
th, td { padding: 4px 8px; }
tbody { border-top: 1px solid var(--rule); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; width: 1%; }
.code, code { font: 13px ui-monospace, monospace; overflow-wrap: anywhere; }
td.code { min-width: 14ch; }
td.text { white-space: nowrap; }
.detail td { padding-top: 0; color: var(--soft); }
.detail code { display: block; padding: 2px 8px; background: var(--well); color: var(--ink); }
td.bar { width: 30%; min-width: 90px; }
td.bar div { display: flex; height: 14px; background: var(--well); }
.note { background: var(--note); padding: 6px 10px; margin: 6px 0; }
p { margin: 8px 0; overflow-wrap: anywhere; }
svg { width: 100%; } svg text { fill: var(--soft); font-size: 13px; }
svg line { stroke: var(--rule); } svg rect { fill: var(--soft); }
figure { margin: 16px 0; }
.legend { font-size: 13px; color: var(--soft); }
.legend span { white-space: nowrap; margin-left: 12px; }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 4px; }
p.legend { text-align: right; }
.flame { position: relative; overflow: hidden; font-size: 12px; line-height: 19px; }
.flame div { position: absolute; height: 19px; overflow: hidden; white-space: nowrap;
  text-overflow: ellipsis; text-indent: 3px; box-shadow: inset -1px 0 var(--paper); }
.flame .own { color: #000; font-weight: 600; }
.flame div:hover { outline: 1px solid var(--ink); outline-offset: -1px; }
)css";

std::string_view class_of(Column::Style style) {
  constexpr std::array<std::string_view, 4> kClasses = {"text", "code", "number", "bar"};
  return kClasses[static_cast<size_t>(style)];
}

std::string bar_of(const analyzers::Ledger& parts, int64_t whole_ns) {
  std::string spans;
  for (const analyzers::Category category : parts.ranked()) {
    const double share = ratio(parts[category], whole_ns);
    spans +=
        fmt::format(R"(<span style="width:{:.2f}%;background:#{:06x}" title="{} {}"></span>)",
                    100 * share, colour_of(category), spoken(category), html_text(percent(share)));
  }
  return fmt::format("<div>{}</div>", spans);
}

std::string legend_of(const Section& section) {
  analyzers::Ledger all;
  for (const Row& row : section.rows) all += row.bar;
  std::string entries;
  for (const analyzers::Category category : all.ranked())
    entries += legend_entry(colour_of(category), spoken(category));
  return entries.empty() ? "" : fmt::format("<p class=\"legend\">{}</p>\n", entries);
}

std::string html_table(const Section& section) {
  std::string out = "<div class=\"scroll\"><table><thead><tr>";
  for (const Column& column : section.columns) {
    const bool is_number = column.style == Column::Style::number;
    out += fmt::format("<th{}>{}</th>", is_number ? " class=\"number\"" : "",
                       html_text(column.heading));
  }
  out += "</tr></thead>\n";
  for (const Row& row : section.rows) {
    out += "<tbody><tr>";
    for (size_t i = 0; i < section.columns.size(); ++i) {
      const Column::Style style = section.columns[i].style;
      out += fmt::format("<td class=\"{}\">{}</td>", class_of(style),
                         style == Column::Style::bar ? bar_of(row.bar, section.bar_whole_ns)
                                                     : html_text(row.cells[i]));
    }
    std::string details =
        row.quote.empty() ? "" : fmt::format("<code>{}</code>", html_text(row.quote));
    for (const std::string& note : row.notes)
      details += fmt::format("<div>{}</div>", html_text(note));
    if (!details.empty()) {
      out += fmt::format(R"(</tr><tr class="detail"><td></td><td colspan="{}">{}</td>)",
                         section.columns.size() - 1, details);
    }
    out += "</tr></tbody>\n";
  }
  return out + "</table></div>\n";
}

std::string chart_of(const std::vector<int64_t>& values_ns) {
  constexpr double kLeft = 70;
  constexpr double kPlotWidth = 960;
  constexpr double kTop = 10;
  constexpr double kPlotHeight = 110;
  const int64_t highest_ns = std::ranges::max(values_ns);
  std::string out =
      R"(<svg viewBox="0 0 1040 144" role="img" aria-label="Step time over the run">)";
  for (const double share : {0.0, 0.5, 1.0}) {
    out += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}"/><text x="{3}" y="{4}" text-anchor="end">{5}</text>)",
        kLeft, kLeft + kPlotWidth, kTop + kPlotHeight * (1 - share), kLeft - 8,
        kTop + kPlotHeight * (1 - share) + 4,
        share > 0 ? duration(scaled(highest_ns, share)) : "0");
  }
  const double pitch = kPlotWidth / static_cast<double>(values_ns.size());
  double x = kLeft;
  for (const int64_t ns : values_ns) {
    const double height = kPlotHeight * ratio(ns, highest_ns);
    out += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)",
        x + 0.1 * pitch, kTop + kPlotHeight - height, 0.8 * pitch, height, duration(ns));
    x += pitch;
  }
  return out +
         fmt::format(
             R"(<text x="{}" y="140">first step</text><text x="{}" y="140" text-anchor="end">last step</text></svg>)",
             kLeft, kLeft + kPlotWidth);
}

}  // namespace

std::string to_html(const Document& document) {
  std::string out = fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head><body>
<h1>{0}</h1><p class="headline">{2}</p>
)",
                                html_text(document.title), kStyle, html_text(document.headline));
  for (const Section& section : document.sections) {
    std::string body = section.rows.empty() ? "" : html_table(section);
    if (section.has_legend) body += legend_of(section);
    if (section.chart_ns.size() > 1) body += chart_of(section.chart_ns);
    for (const std::string& paragraph : section.paragraphs)
      body += fmt::format("<p>{}</p>\n", html_text(paragraph));
    for (const std::string& warning : section.warnings) {
      body += fmt::format("<p class=\"note\"><b>Note:</b> {}</p>\n", html_text(warning));
    }
    for (const Plot& plot : section.plots) body += to_html(plot);
    for (const MemoryPlot& plot : section.memory_plots) body += html_memory(plot);
    body += html_roofline(section.roofline);
    body += html_flame(section.flame);
    if (body.empty()) continue;
    const std::string heading =
        section.heading.empty() ? "" : fmt::format("<h2>{}</h2>\n", html_text(section.heading));
    out += fmt::format("<section>{}{}</section>\n", heading, body);
  }
  return out + "</body></html>\n";
}

}  // namespace gapscope::render
