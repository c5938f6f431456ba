// Fonts, sizes and colours. Only the ledger has strong colours, so that they keep their meaning.
#pragma once

#include <imgui.h>

#include <filesystem>

#include "analyzers/results/category.h"
#include "trace/model/trace.h"

namespace gapscope::viewer {

constexpr ImU32 rgb(uint32_t hex, uint32_t alpha = 255) {
  return IM_COL32((hex >> 16U) & 255U, (hex >> 8U) & 255U, hex & 255U, alpha);
}

constexpr ImU32 kInk = rgb(0x1c2128);
constexpr ImU32 kFaintInk = rgb(0x626b76);
constexpr ImU32 kPaper = rgb(0xffffff);
constexpr ImU32 kPanel = rgb(0xf5f6f8);
constexpr ImU32 kHeading = rgb(0xe9ecf0);
constexpr ImU32 kRule = rgb(0xd5d9df);
constexpr ImU32 kGrid = rgb(0xeef0f3);
constexpr ImU32 kAccent = rgb(0x0b5cad);
constexpr ImU32 kAccentWash = rgb(0x0b5cad, 28);
constexpr ImU32 kAlarm = rgb(0xb42318);
constexpr ImU32 kUnlit = rgb(0xe9ebee);

/// Of the column of track names, before scaling.
constexpr float kNamesWidth = 150;

ImU32 colour_for(analyzers::Category category);

/// A pale shade: of the nearest category for device work and runtime calls, by name for operators.
ImU32 colour_for(const Label& label, std::string_view name);

/// A pale shade, the same in every run.
ImU32 colour_for_phase(std::string_view name);

ImU32 mixed(ImU32 colour, ImU32 other, float share_of_other);

struct Theme {
  /// Replaces ImGui's fonts and style. Throws InputError if a font is missing.
  static Theme install(const std::filesystem::path& font_folder, float scale);

  /// A size in whole pixels of the screen.
  [[nodiscard]] float px(float unscaled) const {
    return std::max(1.0F, static_cast<float>(static_cast<int>(unscaled * scale + 0.4F)));
  }

  float scale = 1;
  ImFont* regular = nullptr;
  ImFont* bold = nullptr;
  ImFont* title = nullptr;
  ImFont* small = nullptr;
  ImFont* code = nullptr;
};

}  // namespace gapscope::viewer
