#include <fmt/format.h>

#include "render/document/palette.h"
#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

void heading(const Ui& ui, std::string_view text) {
  ImGui::Dummy({0, ui.theme.px(4)});
  paragraph(text, ui.theme.bold, kFaintInk);
}

void draw_phases(Ui& ui, const Overview& overview) {
  if (!overview.phases.empty()) heading(ui, "The whole run");
  for (const PhaseShare& phase : overview.phases) {
    const Box row = reserve({ImGui::GetContentRegionAvail().x, ImGui::GetTextLineHeight()});
    draw_share_row(ui.theme, row, phase.name, phase.ledger, overview.run_ns, overview.rank_count);
    ui.landmarks["phase " + phase.name] = row;
    if (ImGui::IsItemHovered())
      tooltip(ui, phase.name, {phase.repeats}, phase.ledger, overview.rank_count);
  }
}

void draw_card_text(const Theme& theme, size_t index, const FindingCard& card, bool is_open) {
  const std::string kind = spoken(card.kind);
  paragraph(card.place_name.empty() ? fmt::format("{}. {}", index + 1, kind)
                                    : fmt::format("{}. {}  {}", index + 1, card.place_name, kind),
            theme.bold);
  paragraph(card.saving, nullptr, kAccent);
  if (!card.source.empty()) paragraph(card.source, theme.code);
  // With no line, only its words tell a finding from another of its kind.
  if (!is_open && card.place_name.empty() && !card.paragraphs.empty())
    fitted_label(card.paragraphs.front(), theme.regular, kFaintInk);
  if (!is_open) return;
  for (const std::string& text : card.paragraphs)
    paragraph(text, nullptr, &text == &card.paragraphs.back() ? kInk : kFaintInk);
}

void draw_card(Ui& ui, size_t index, const FindingCard& card) {
  const Query query{.kind = Query::Kind::finding, .finding = card};
  const bool is_chosen = ui.session.query == query;
  const bool none_chosen = ui.session.query.kind != Query::Kind::finding;
  const float padding_px = ui.theme.px(8);
  const ImVec2 at = ImGui::GetCursorScreenPos();
  const float width_px = ImGui::GetContentRegionAvail().x;
  // The card's height is known only once its text is laid out, so it is painted on a lower layer.
  ImDrawList* list = ImGui::GetWindowDrawList();
  list->ChannelsSplit(2);
  list->ChannelsSetCurrent(1);
  ImGui::SetCursorScreenPos({at.x + padding_px * 1.5F, at.y + padding_px});
  ImGui::BeginGroup();
  draw_card_text(ui.theme, index, card, is_chosen || (none_chosen && index == 0));
  ImGui::EndGroup();
  const Box box{at.x, at.y, at.x + width_px + padding_px / 2, last_item_box().bottom + padding_px};
  const std::string name = fmt::format("finding {}", index + 1);
  ImGui::SetCursorScreenPos(at);
  if (ImGui::InvisibleButton(name.c_str(), {std::max(1.0F, width_px), box.height()}))
    ui.session.go_to(query);
  if (ImGui::IsItemHovered()) ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
  list->ChannelsSetCurrent(0);
  fill(box, is_chosen ? rgb(0xe2ecf7) : kPaper);
  list->AddRect(box.top_left(), box.bottom_right(),
                is_chosen || ImGui::IsItemHovered() ? kAccent : kRule);
  fill({box.left, box.top, box.left + ui.theme.px(4), box.bottom}, colour_for(card.category));
  list->ChannelsMerge();
  ui.landmarks[name] = box;
}

}  // namespace

void draw_answer(Ui& ui) {
  const Side& side = *ui.session.active_side();
  if (ui.session.sides.size() > 1)
    paragraph((ui.session.active == 0 ? "Before: " : "After: ") + side.name, ui.theme.bold,
              kAccent);
  if (!side.overview) {
    if (side.is_loading()) paragraph("The answer follows the analysis.", nullptr, kFaintInk);
    return;
  }
  const Overview& overview = *side.overview;
  paragraph(overview.verdict, ui.theme.title);
  paragraph(overview.steps_phrase, nullptr, kFaintInk);
  draw_phases(ui, overview);
  if (overview.ledger.total_ns() > 0)
    heading(ui, overview.gives_totals() ? overview.totals_heading : "A step waits for");
  if (const auto category = ledger_rows(ui, overview.ledger, overview.ledger_divisor(), "category"))
    ui.session.go_to({.kind = Query::Kind::category, .category = *category});
  if (!overview.findings.empty()) heading(ui, "What to fix");
  for (size_t i = 0; i < overview.findings.size(); ++i) draw_card(ui, i, overview.findings[i]);
  ImGui::Dummy({0, ui.theme.px(4)});
  for (const std::string& remark : overview.remarks) paragraph(remark);
  for (const std::string& warning : overview.warnings)
    paragraph(fmt::format("Note: {}.", warning), ui.theme.small, kFaintInk);
}

}  // namespace gapscope::viewer
