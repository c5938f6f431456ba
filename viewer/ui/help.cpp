#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

constexpr auto kControls = std::to_array<std::pair<const char*, const char*>>({
    {"W, S, wheel", "Zoom in and out at the pointer"},
    {"A, D, right drag, Shift+drag", "Pan"},
    {"Up, Down, Shift+wheel", "Scroll the tracks"},
    {"F, double click", "Fit the selection, or else the step"},
    {"Home", "Show the whole run"},
    {"N, P", "Next and previous step"},
    {"Click, drag", "Select an event, a range"},
    {"Period, comma", "Next and previous event of the row"},
    {"Ctrl+F, /", "Search names, or a line as train.py:88"},
    {"Enter, Shift+Enter", "Next and previous highlighted event"},
    {"C, L", "Show the critical path, the arrows"},
    {"T", "The table of operators and kernels"},
    {"Click on a track's name", "Fold it"},
    {"Esc", "Clear the selection, then the highlight"},
    {"Drop files", "Open them; on the lower half, compare with them"},
    {"?, F1", "This help"},
    {"Ctrl+Q", "Quit"},
});

constexpr auto kSigns = std::to_array<std::pair<const char*, const char*>>({
    {"Phases", "Where the run is; stacked by share if too short to draw"},
    {"Ledger lane", "What the step waits for, in the ledger's colours"},
    {"Ticks above a thread", "Samples, in the colour of their category"},
    {"Memory", "Dark up to the least of each stretch, pale up to the most"},
    {"Hatching", "Not idle: operators were not recorded there"},
    {"Grey and brown arrows", "A launch and its work; a call and what it waited for"},
    {"Red line over a track", "The critical path"},
    {"Red mark over a step", "A step too long for the strip"},
    {"Black line under steps", "Their operators were recorded"},
});

void draw_rows(const Theme& theme, std::span<const std::pair<const char*, const char*>> rows) {
  for (const auto& [subject, meaning] : rows) {
    label(subject, theme.bold);
    ImGui::SameLine(theme.px(230));
    label(meaning);
  }
}

}  // namespace

void draw_help(Ui& ui) {
  const ImVec2 screen = ImGui::GetIO().DisplaySize;
  ImGui::SetNextWindowPos({screen.x / 2, screen.y / 2}, ImGuiCond_Always, {0.5F, 0.5F});
  ImGui::PushStyleVar(ImGuiStyleVar_WindowBorderSize, ui.theme.px(2));
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {ui.theme.px(24), ui.theme.px(18)});
  ImGui::PushStyleColor(ImGuiCol_Border, kAccent);
  ImGui::Begin(
      "help", nullptr,
      ImGuiWindowFlags_NoTitleBar | ImGuiWindowFlags_AlwaysAutoResize | ImGuiWindowFlags_NoMove);
  label("Keys and mouse", ui.theme.title);
  draw_rows(ui.theme, kControls);
  ImGui::Dummy({0, ui.theme.px(6)});
  label("What you see", ui.theme.title);
  draw_rows(ui.theme, kSigns);
  ImGui::End();
  ImGui::PopStyleColor();
  ImGui::PopStyleVar(2);
}

}  // namespace gapscope::viewer
