// The whole screen, as ImGui calls. It knows nothing of windows or OpenGL.
//
// Each frame draws the panels from the session in viewer/model, and turns clicks and keys into that
// session's commands.
#pragma once

#include "viewer/ui/tracks_panel.h"

namespace gapscope::viewer {

enum class Command {
  focus,
  show_everything,
  next_step,
  previous_step,
  next_event,
  previous_event,
  next_match,
  previous_match,
  search,
  toggle_path,
  toggle_arrows,
  toggle_table,
  toggle_help,
  clear,
};

/// What keys that are held ask for. Each is from -1 to 1: out to in, left to right, up to down.
struct Motion {
  double zoom = 0;
  double pan = 0;
  double scroll = 0;
};

enum class Tab { selection, costs, flame, report, diff };

class App {
 public:
  App(Session& session, const Theme& theme) : ui_{session, theme} {}

  void set_theme(const Theme& theme) { ui_.theme = theme; }

  void run(Command command);
  void move(const Motion& motion, double seconds);
  /// Opens the files; dropped on the lower half of an open run, they are compared with it.
  void drop(const std::vector<std::filesystem::path>& paths, bool on_lower_half);

  /// Between ImGui's NewFrame and Render.
  void draw();

  /// Typing that follows a search command belongs to a field that is not ready for it yet.
  [[nodiscard]] bool awaits_search_field() const { return search_frames_left_ > 0; }
  [[nodiscard]] bool shows_help() const { return shows_help_; }
  [[nodiscard]] Tab tab() const { return tab_; }
  [[nodiscard]] const Ui& ui() const { return ui_; }

 private:
  void draw_toolbar(const Box& box);
  void draw_search();
  void draw_side(size_t index, Box box);
  void draw_tabs();
  void draw_splitter(const char* name, const Box& box, float& size);
  void follow_session();

  Ui ui_;
  std::array<TracksPanel, 2> tracks_ = {TracksPanel(0), TracksPanel(1)};
  // Before scaling.
  float answer_width_ = 390;
  float details_height_ = 270;
  bool has_dragged_details_ = false;
  std::array<char, 256> search_{};
  int search_frames_left_ = 0;
  bool shows_help_ = false;
  Tab tab_ = Tab::selection;
  std::optional<Tab> wanted_tab_;
  // As of the last frame, to notice what has changed.
  std::optional<EventRef> selected_;
  bool had_range_ = false;
  bool had_diff_ = false;
  bool had_sampled_line_ = false;
};

}  // namespace gapscope::viewer
