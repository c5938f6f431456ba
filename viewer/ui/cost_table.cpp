#include <fmt/format.h>

#include "base/quantities.h"
#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

/// In the order of CostColumn.
constexpr std::array kHeadings = {"name", "kind", "count", "total", "self", "mean", "longest"};

void draw_headings(Ui& ui) {
  ImGui::TableSetupScrollFreeze(0, 1);
  ImGui::TableSetupColumn(kHeadings[0], ImGuiTableColumnFlags_WidthStretch);
  for (size_t i = 1; i < kHeadings.size(); ++i) {
    const auto column = static_cast<CostColumn>(i);
    ImGuiTableColumnFlags flags = ImGuiTableColumnFlags_WidthFixed;
    if (column != CostColumn::kind) flags |= ImGuiTableColumnFlags_PreferSortDescending;
    if (column == CostColumn::self) flags |= ImGuiTableColumnFlags_DefaultSort;
    ImGui::TableSetupColumn(kHeadings[i], flags, ui.theme.px(82));
  }
  ImGui::TableNextRow(ImGuiTableRowFlags_Headers);
  for (const char* heading : kHeadings) {
    ImGui::TableNextColumn();
    ImGui::TableHeader(heading);
    ui.landmarks[fmt::format("column {}", heading)] = last_item_box();
  }
  ImGuiTableSortSpecs* order = ImGui::TableGetSortSpecs();
  if (order == nullptr || !order->SpecsDirty || order->SpecsCount == 0) return;
  ui.session.sort_costs_by(static_cast<CostColumn>(order->Specs->ColumnIndex),
                           order->Specs->SortDirection == ImGuiSortDirection_Ascending);
  order->SpecsDirty = false;
}

void draw_row(Ui& ui, int index, const Cost& cost) {
  const Query query{Query::Kind::name, cost.name};
  ImGui::TableNextColumn();
  const ImVec2 at = ImGui::GetCursorScreenPos();
  const std::string name = fmt::format("row {}", index + 1);
  if (ImGui::Selectable(("##" + name).c_str(), ui.session.query == query,
                        ImGuiSelectableFlags_SpanAllColumns)) {
    ui.session.go_to(query);
  }
  ui.landmarks[name] = last_item_box();
  ImGui::SetCursorScreenPos(at);
  fitted_label(cost.name, ui.theme.regular);
  ImGui::TableNextColumn();
  label(name_of(cost.kind), nullptr, kFaintInk);
  ImGui::TableNextColumn();
  label_right(with_commas(cost.count));
  for (const int64_t ns : {cost.total_ns, cost.self_ns, cost.mean_ns(), cost.longest_ns}) {
    ImGui::TableNextColumn();
    label_right(duration(ns));
  }
}

}  // namespace

void draw_cost_table(Ui& ui) {
  const Session& session = ui.session;
  if (!session.costs) return label("Counting…", nullptr, kFaintInk);
  const Job& job = *session.active_side()->job;
  fitted_label(fmt::format("All processes, in the {}.{}",
                           session.range
                               ? "range of " + duration(session.range->duration_ns())
                               : "whole trace with its start-up; drag over the tracks to narrow it",
                           job.report.coverage() < 0.99
                               ? " Only the time in which operators were recorded counts."
                               : ""),
               ui.theme.small, kFaintInk);
  if (!ImGui::BeginTable("costs", kHeadings.size(),
                         ImGuiTableFlags_Sortable | ImGuiTableFlags_ScrollY |
                             ImGuiTableFlags_RowBg | ImGuiTableFlags_BordersInnerV |
                             ImGuiTableFlags_PadOuterX)) {
    return;
  }
  draw_headings(ui);
  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(session.costs->size()));
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i)
      draw_row(ui, i, (*session.costs)[static_cast<size_t>(i)]);
  }
  ImGui::EndTable();
}

}  // namespace gapscope::viewer
