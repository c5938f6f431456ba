#include <fmt/format.h>

#include "base/text.h"
#include "render/document/document.h"
#include "render/document/text_bar.h"

namespace gapscope::render {
namespace {

std::string escaped(std::string_view raw) {
  const std::string text = printable(raw);
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    // Besides markup: GitHub makes links of "www.", "://", "@name" and "#1", and formulas of "$".
    const bool autolinks = (c == ':' && text.compare(at, 3, "://") == 0) ||
                           (c == '.' && at >= 3 && text.compare(at - 3, 3, "www") == 0);
    if (autolinks || std::string_view("\\`*_[]<>|&~$#@!").find(c) != std::string_view::npos)
      out += '\\';
    out += c;
  }
  return out;
}

/// A code span inside a table cell, fenced by more backticks than it holds in a row.
std::string code_span(std::string_view raw) {
  if (raw.empty()) return "";
  std::string text;
  std::string fence = "`";
  for (const char c : printable(raw)) {
    // A backslash of its own before a bar would undo the escape, so it is set apart.
    if (c == '|') text += text.ends_with('\\') ? " \\" : "\\";
    text += c;
  }
  while (text.find(fence) != std::string::npos) fence += '`';
  const bool pads = fence.size() > 1 || text.ends_with('\\');
  return fmt::format("{0}{1}{2}{1}{0}", fence, pads ? " " : "", text);
}

std::string row_of(const Section& section, const Row& row, bool has_details) {
  std::vector<std::string> cells;
  for (size_t i = 0; i < section.columns.size(); ++i) {
    switch (section.columns[i].style) {
      case Column::Style::bar:
        cells.push_back(text_bar(row.bar, section.bar_whole_ns, unpainted));
        break;
      case Column::Style::code: cells.push_back(code_span(row.cells[i])); break;
      default: cells.push_back(escaped(row.cells[i]));
    }
  }
  std::vector<std::string> details;
  if (!row.quote.empty()) details.push_back(code_span(row.quote));
  for (const std::string& note : row.notes) details.push_back(escaped(note));
  if (has_details) cells.push_back(fmt::format("{}", fmt::join(details, " ")));
  return fmt::format("| {} |\n", fmt::join(cells, " | "));
}

std::string markdown_table(const Section& section) {
  const bool has_details = std::ranges::any_of(
      section.rows, [](const Row& row) { return !row.quote.empty() || !row.notes.empty(); });
  std::string headings = "|";
  std::string rule = "|";
  for (const Column& column : section.columns) {
    headings += fmt::format(" {} |", escaped(column.heading));
    rule += column.style == Column::Style::number ? " ---: |" : " --- |";
  }
  std::string table = fmt::format("\n{}{}\n{}{}\n", headings, has_details ? " |" : "", rule,
                                  has_details ? " --- |" : "");
  for (const Row& row : section.rows) table += row_of(section, row, has_details);
  return table;
}

}  // namespace

std::string to_markdown(const Document& document) {
  std::string out =
      fmt::format("# {}\n\n**{}**\n", escaped(document.title), escaped(document.headline));
  for (const Section& section : document.sections) {
    if (section.rows.empty() && section.paragraphs.empty() && section.warnings.empty()) continue;
    if (!section.heading.empty()) out += fmt::format("\n## {}\n", escaped(section.heading));
    if (!section.rows.empty()) out += markdown_table(section);
    for (const std::string& paragraph : section.paragraphs)
      out += fmt::format("\n{}\n", escaped(paragraph));
    for (const std::string& warning : section.warnings)
      out += fmt::format("\n> **Note:** {}\n", escaped(warning));
  }
  return out;
}

}  // namespace gapscope::render
