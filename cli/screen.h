#pragma once

#include <cstdint>
#include <string>

#include "render/live/live.h"

namespace gapscope::cli {

/// The whole terminal, for as long as it lives.
class Screen {
 public:
  /// Whether input and output are a terminal whose cursor can be moved.
  static bool is_available();

  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  /// Without the status line.
  [[nodiscard]] static render::ScreenSize size();

  /// A line that is not indented is a heading.
  static void draw(const std::string& text, const std::string& status);

  enum class Input : uint8_t { none, resized, quit };
  /// Does not wait.
  static Input take_input();
};

}  // namespace gapscope::cli
