#include "viewer/ui/theme.h"

#include <unistd.h>

#include "analyzers/results/phases.h"
#include "base/error.h"
#include "render/document/palette.h"

namespace gapscope::viewer {
namespace {

constexpr std::array kOperatorShades = {0xb9c8dcU, 0xc9c3dfU, 0xb7d3cfU, 0xd9cdb8U,
                                        0xc5d2b4U, 0xd8c1c4U, 0xb4cedbU, 0xcbcad0U};

/// Phases that occur together differ most.
constexpr auto kPhaseShades = std::to_array<std::pair<std::string_view, uint32_t>>({
    {analyzers::kSetupPhase, 0xd3d8df},
    {analyzers::kCompilePhase, 0xd9b3c6},
    {analyzers::kDataPhase, 0xb3dfc9},
    {analyzers::kForwardPhase, 0xb5d3ee},
    {analyzers::kBackwardPhase, 0xcbbfe8},
    {analyzers::kOptimizerPhase, 0xf3dcab},
    {analyzers::kStepPhase, 0xb5d3ee},
    {analyzers::kEvalPhase, 0xf2bcae},
    {analyzers::kCheckpointPhase, 0xc9b79c},
    {analyzers::kRolloutPhase, 0xd3e3a0},
    {analyzers::kPrefillPhase, 0xf3dcab},
    {analyzers::kDecodePhase, 0xa9dde0},
    {analyzers::kRequestPhase, 0xb5d3ee},
    {analyzers::kIdlePhase, 0xf1f2f4},
    {analyzers::kOtherPhase, 0xe2e5e9},
});

/// Latin, Greek, Cyrillic, punctuation and the replacement character.
constexpr std::array<ImWchar, 9> kGlyphs = {0x20,   0x17f,  0x370,  0x4ff, 0x2010,
                                            0x2027, 0xfffd, 0xfffd, 0};

ImFont* add_font(const std::filesystem::path& file, float size_px) {
  if (access(file.c_str(), R_OK) != 0)
    throw InputError("the font " + file.string() + " is missing; install gapscope again");
  ImFontConfig config;
  config.OversampleH = 2;
  config.RasterizerMultiply = 1.15F;  // dark text on white comes out thin
  return ImGui::GetIO().Fonts->AddFontFromFileTTF(file.c_str(), size_px, &config, kGlyphs.data());
}

void set_style(float scale) {
  ImGuiStyle style;
  ImGui::StyleColorsLight(&style);
  style.WindowPadding = {12, 10};
  style.FramePadding = {8, 4};
  style.ItemSpacing = {8, 5};
  style.CellPadding = {6, 2};
  style.FrameRounding = style.PopupRounding = style.TabRounding = 3;
  style.FrameBorderSize = 1;
  style.WindowBorderSize = 0;
  style.ScrollbarSize = 12;
  const auto paint = [&](std::initializer_list<ImGuiCol> parts, ImU32 colour) {
    for (const ImGuiCol part : parts) style.Colors[part] = ImGui::ColorConvertU32ToFloat4(colour);
  };
  paint({ImGuiCol_Text}, kInk);
  paint({ImGuiCol_TextDisabled}, kFaintInk);
  paint({ImGuiCol_WindowBg, ImGuiCol_PopupBg, ImGuiCol_FrameBg, ImGuiCol_Button}, kPaper);
  paint(
      {ImGuiCol_Border, ImGuiCol_Separator, ImGuiCol_TableBorderLight, ImGuiCol_TableBorderStrong},
      kRule);
  paint({ImGuiCol_Tab, ImGuiCol_TableHeaderBg}, kHeading);
  paint({ImGuiCol_TableRowBgAlt}, kPanel);
  paint({ImGuiCol_ScrollbarBg}, rgb(0, 0));
  paint({ImGuiCol_ButtonHovered, ImGuiCol_HeaderHovered, ImGuiCol_FrameBgHovered}, rgb(0xe2ecf7));
  paint({ImGuiCol_ButtonActive, ImGuiCol_Header, ImGuiCol_HeaderActive, ImGuiCol_TabActive,
         ImGuiCol_TabHovered, ImGuiCol_FrameBgActive},
        rgb(0xcfe0f3));
  paint({ImGuiCol_CheckMark, ImGuiCol_PlotHistogram}, kAccent);
  style.ScaleAllSizes(scale);
  ImGui::GetStyle() = style;
}

}  // namespace

ImU32 colour_for(analyzers::Category category) { return rgb(render::colour_of(category)); }

ImU32 mixed(ImU32 colour, ImU32 other, float share_of_other) {
  ImU32 blend = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    const auto own = static_cast<float>((colour >> shift) & 255U);
    const auto theirs = static_cast<float>((other >> shift) & 255U);
    blend |= static_cast<ImU32>(own + (theirs - own) * share_of_other) << shift;
  }
  return blend;
}

ImU32 colour_for(const Label& label, std::string_view name) {
  const size_t hash = std::hash<std::string_view>()(name);
  const auto pale = [&](analyzers::Category category) {
    return mixed(colour_for(category), kPaper, 0.48F + 0.05F * static_cast<float>(hash % 4));
  };
  if (label.role == Role::communication) return pale(analyzers::Category::communication);
  if (label.role == Role::data_loading) return pale(analyzers::Category::user_code);
  if (label.role == Role::synchronize || label.role == Role::wait)
    return pale(analyzers::Category::wait);
  switch (label.kind) {
    case EventKind::kernel:
    case EventKind::memset: return pale(analyzers::Category::compute);
    case EventKind::copy: return pale(analyzers::Category::transfer);
    case EventKind::api: return pale(analyzers::Category::framework_overhead);
    case EventKind::compile: return pale(analyzers::Category::compile);
    case EventKind::gc: return pale(analyzers::Category::gc);
    case EventKind::range: return rgb(0xd3d8df);
    case EventKind::op:
    case EventKind::call:
    case EventKind::scope: break;
  }
  return rgb(kOperatorShades[hash % kOperatorShades.size()]);
}

ImU32 colour_for_phase(std::string_view name) {
  for (const auto& [phase, shade] : kPhaseShades) {
    if (phase == name) return rgb(shade);
  }
  return rgb(kOperatorShades[std::hash<std::string_view>()(name) % kOperatorShades.size()]);
}

Theme Theme::install(const std::filesystem::path& font_folder, float scale) {
  Theme theme{scale};
  ImGui::GetIO().Fonts->Clear();
  theme.regular = add_font(font_folder / "Roboto-Regular.ttf", theme.px(16));
  theme.bold = add_font(font_folder / "Roboto-Bold.ttf", theme.px(16));
  theme.title = add_font(font_folder / "Roboto-Bold.ttf", theme.px(20));
  theme.small = add_font(font_folder / "Roboto-Regular.ttf", theme.px(14));
  theme.code = add_font(font_folder / "DejaVuSansMono.ttf", theme.px(14));
  ImGui::GetIO().Fonts->Build();
  set_style(scale);
  return theme;
}

}  // namespace gapscope::viewer
