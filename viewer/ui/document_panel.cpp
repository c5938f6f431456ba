#include "base/text.h"
#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

using Style = render::Column::Style;

std::vector<float> column_widths(const Theme& theme, const render::Section& section) {
  std::vector<float> widths_px;
  for (const render::Column& column : section.columns) {
    const ImFont* font = column.style == Style::code ? theme.code : theme.regular;
    float width_px = width_of(theme.small, column.heading);
    for (const render::Row& row : section.rows)
      width_px = std::max(width_px, width_of(font, printable(row.cells[widths_px.size()])));
    widths_px.push_back(column.style == Style::bar ? theme.px(140)
                                                   : std::min(std::ceil(width_px), theme.px(420)));
  }
  return widths_px;
}

/// With no `row`, the headings.
void draw_cells(const Theme& theme, const render::Section& section,
                const std::vector<float>& widths_px, const render::Row* row) {
  Box cell = reserve({1, ImGui::GetTextLineHeight()});
  for (size_t i = 0; i < widths_px.size(); ++i) {
    cell.right = cell.left + widths_px[i];
    const Style style = section.columns[i].style;
    const std::string text = printable(row != nullptr ? row->cells[i] : section.columns[i].heading);
    const ImFont* body_font = style == Style::code ? theme.code : theme.regular;
    if (style == Style::bar && row != nullptr) {
      const Box bar{cell.left, cell.top + theme.px(3), cell.right, cell.bottom - theme.px(3)};
      fill(bar, kUnlit);
      draw_ledger_bar(bar, row->bar, section.bar_whole_ns);
    } else {
      (style == Style::number ? draw_text_right : draw_text)(
          cell, row != nullptr ? body_font : theme.small, row != nullptr ? kInk : kFaintInk, text);
    }
    cell.left = cell.right + theme.px(16);
  }
}

void draw_section(const Theme& theme, const render::Section& section) {
  if (section.rows.empty() && section.paragraphs.empty() && section.warnings.empty()) return;
  ImGui::Dummy({0, theme.px(2)});
  if (!section.heading.empty()) paragraph(section.heading, theme.bold);
  const std::vector<float> widths_px = column_widths(theme, section);
  const auto is_named = [](const render::Column& column) { return !column.heading.empty(); };
  if (!section.rows.empty() && std::ranges::any_of(section.columns, is_named))
    draw_cells(theme, section, widths_px, nullptr);
  for (const render::Row& row : section.rows) {
    draw_cells(theme, section, widths_px, &row);
    ImGui::Indent(theme.px(40));
    if (!row.quote.empty()) fitted_label(row.quote, theme.code, kFaintInk);
    for (const std::string& note : row.notes) paragraph(note, nullptr, kFaintInk);
    ImGui::Unindent(theme.px(40));
  }
  for (const std::string& text : section.paragraphs) paragraph(text);
  for (const std::string& text : section.warnings) paragraph("Note: " + text, nullptr, kFaintInk);
}

}  // namespace

void draw_document(Ui& ui, const render::Document& document) {
  paragraph(document.headline, ui.theme.bold);
  for (const render::Section& section : document.sections) draw_section(ui.theme, section);
}

}  // namespace gapscope::viewer
