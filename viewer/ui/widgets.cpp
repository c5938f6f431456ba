#include "viewer/ui/widgets.h"

#include "base/numbers.h"
#include "base/quantities.h"
#include "base/text.h"
#include "render/document/palette.h"

namespace gapscope::viewer {
namespace {

constexpr std::string_view kEllipsis = "…";
constexpr double kLeastShare = 0.001;

const char* begin_of(std::string_view text) { return text.empty() ? "" : text.data(); }
const char* end_of(std::string_view text) { return begin_of(text) + text.size(); }

/// ImGui would also break after a period, and so inside a number.
std::string broken_at_spaces(std::string text, float width_px) {
  float line_px = 0;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(' ', start + 1), text.size());
    const float word_px =
        width_of(ImGui::GetFont(), std::string_view(text).substr(start, end - start));
    if (start > 0 && line_px + word_px > width_px) {
      text[start] = '\n';
      line_px = 0;
    }
    line_px += word_px;
    start = end;
  }
  return text;
}

}  // namespace

Box last_item_box() {
  const ImVec2 first = ImGui::GetItemRectMin();
  const ImVec2 last = ImGui::GetItemRectMax();
  return {first.x, first.y, last.x, last.y};
}

Box reserve(ImVec2 size) {
  ImGui::Dummy(size);
  return last_item_box();
}

void fill(const Box& box, ImU32 colour) {
  ImGui::GetWindowDrawList()->AddRectFilled(box.top_left(), box.bottom_right(), colour);
}

float width_of(const ImFont* font, std::string_view text) {
  return font->CalcTextSizeA(font->FontSize, FLT_MAX, 0, begin_of(text), end_of(text)).x;
}

void draw_text(const Box& box, const ImFont* font, ImU32 colour, std::string_view text) {
  const auto fitting = [&](float width_px, const char** end) {
    return font->CalcTextSizeA(font->FontSize, width_px, 0, begin_of(text), end_of(text), end).x;
  };
  ImDrawList* list = ImGui::GetWindowDrawList();
  const ImVec2 at{std::floor(box.left), std::floor(box.top + (box.height() - font->FontSize) / 2)};
  const char* end = nullptr;
  fitting(box.width() + 0.5F, &end);
  if (end != end_of(text)) {
    const float kept_px = fitting(box.width() - width_of(font, kEllipsis), &end);
    if (end == begin_of(text)) return;
    list->AddText(font, font->FontSize, {at.x + kept_px, at.y}, colour, begin_of(kEllipsis),
                  end_of(kEllipsis));
  }
  list->AddText(font, font->FontSize, at, colour, begin_of(text), end);
}

void draw_text_right(const Box& box, const ImFont* font, ImU32 colour, std::string_view text) {
  draw_text({std::max(box.left, box.right - width_of(font, text)), box.top, box.right, box.bottom},
            font, colour, text);
}

void label(std::string_view text, ImFont* font, ImU32 colour) {
  const std::string safe = printable(text);
  ImGui::PushFont(font);
  ImGui::PushStyleColor(ImGuiCol_Text, colour);
  ImGui::TextUnformatted(begin_of(safe), end_of(safe));
  ImGui::PopStyleColor();
  ImGui::PopFont();
}

void label_right(std::string_view text, ImU32 colour) {
  const float spare_px = ImGui::GetContentRegionAvail().x - width_of(ImGui::GetFont(), text);
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + std::max(0.0F, std::floor(spare_px)));
  label(text, nullptr, colour);
}

void paragraph(std::string_view text, ImFont* font, ImU32 colour) {
  ImGui::PushFont(font);
  const std::string lines = broken_at_spaces(printable(text), ImGui::GetContentRegionAvail().x - 1);
  ImGui::PushStyleColor(ImGuiCol_Text, colour);
  ImGui::PushTextWrapPos(0);  // for a word that is longer than a line
  ImGui::TextUnformatted(begin_of(lines), end_of(lines));
  ImGui::PopTextWrapPos();
  ImGui::PopStyleColor();
  ImGui::PopFont();
}

void fitted_label(std::string_view text, const ImFont* font, ImU32 colour) {
  draw_text(reserve({ImGui::GetContentRegionAvail().x, ImGui::GetTextLineHeight()}), font, colour,
            printable(text));
}

void draw_ledger_bar(const Box& box, const analyzers::Ledger& ledger, int64_t whole_ns) {
  float left = box.left;
  for (const analyzers::Category category : all_values<analyzers::Category>()) {
    const auto share = static_cast<float>(ratio(ledger[category], whole_ns));
    const float right = std::min(box.right, left + box.width() * share);
    if (right > left) fill({left, box.top, right, box.bottom}, colour_for(category));
    left = right;
  }
}

void draw_share_row(const Theme& theme, const Box& row, std::string_view name,
                    const analyzers::Ledger& part, int64_t whole_ns, int64_t count) {
  const float inset = row.height() * 0.22F;
  const bool has_time = row.width() >= theme.px(290);
  const float numbers_left = row.right - theme.px(has_time ? 112 : 46);
  const Box bar{std::min(row.left + theme.px(140), numbers_left - theme.px(8)), row.top + inset,
                numbers_left, row.bottom - inset};
  const double share = ratio(part.total_ns(), whole_ns);
  const float filled_px = std::max(theme.px(3), bar.width() * static_cast<float>(share));
  draw_text({row.left, row.top, bar.left, row.bottom}, theme.regular, kInk, printable(name));
  fill(bar, kUnlit);
  draw_ledger_bar({bar.left, bar.top, bar.left + filled_px, bar.bottom}, part, part.total_ns());
  draw_text_right({numbers_left, row.top, numbers_left + theme.px(46), row.bottom}, theme.regular,
                  kInk, percent(share));
  if (!has_time) return;
  draw_text_right({numbers_left, row.top, row.right, row.bottom}, theme.regular, kFaintInk,
                  duration(part.total_ns() / std::max<int64_t>(count, 1)));
}

std::optional<analyzers::Category> ledger_rows(Ui& ui, const analyzers::Ledger& ledger,
                                               int64_t count, std::string_view landmark) {
  std::optional<analyzers::Category> clicked;
  const Query& query = ui.session.query;
  for (const analyzers::Category category : ledger.ranked()) {
    if (ratio(ledger[category], ledger.total_ns()) < kLeastShare) break;
    const ImVec2 at = ImGui::GetCursorScreenPos();
    const ImVec2 size{
        landmark.empty() ? ui.theme.px(330) : std::max(1.0F, ImGui::GetContentRegionAvail().x),
        ImGui::GetTextLineHeight()};
    const Box row{at.x, at.y, at.x + size.x, at.y + size.y};
    if (landmark.empty()) {
      ImGui::Dummy(size);
    } else {
      const std::string name = std::string(landmark) + " " + std::string(name_of(category));
      const bool is_chosen = query.kind == Query::Kind::category && query.category == category;
      if (ImGui::Selectable(("##" + name).c_str(), is_chosen, 0, size)) clicked = category;
      ui.landmarks[name] = row;
    }
    analyzers::Ledger part;
    part[category] = ledger[category];
    draw_share_row(ui.theme, row, spoken(category), part, ledger.total_ns(), count);
  }
  return clicked;
}

void tooltip(Ui& ui, std::string_view heading, const std::vector<std::string>& lines,
             const analyzers::Ledger& ledger, int64_t count) {
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {ui.theme.px(10), ui.theme.px(8)});
  ImGui::BeginTooltip();
  ImGui::PushTextWrapPos(ui.theme.px(520));
  label(heading, ui.theme.bold);
  for (const std::string& line : lines) {
    if (!line.empty()) label(line, nullptr, kFaintInk);
  }
  ImGui::PopTextWrapPos();
  ledger_rows(ui, ledger, count);
  ImGui::EndTooltip();
  ImGui::PopStyleVar();
}

}  // namespace gapscope::viewer
