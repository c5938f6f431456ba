#include <GLFW/glfw3.h>

#include <fstream>
#include <iostream>

#include "base/error.h"
#include "base/text.h"
#include "viewer/ui/state_json.h"
#include "viewer/window/input.h"
#include "viewer/window/window.h"

namespace gapscope::viewer {
namespace {

namespace fs = std::filesystem;

constexpr int kBadInput = 2;
/// ImGui sizes and scrolls some things by what it saw in the frames before.
constexpr int kFramesToSettle = 3;
constexpr double kLongestFrameSeconds = 0.1;

fs::path font_folder() { return fs::canonical("/proc/self/exe").parent_path() / "fonts"; }

/// A slip of the hand must not put a picture in a trace's place.
void check_output(const fs::path& path, const char* option, const char* extension) {
  if (!path.empty() && path.extension() != extension) {
    throw InputError(std::string(option) + " " + path.string() + " does not end in " + extension +
                     "; name a file that does");
  }
}

class Viewer {
 public:
  explicit Viewer(Options options)
      : options_(std::move(options)),
        window_(options_),
        input_(window_.handle()),
        session_([this] {
          woken_ = true;
          glfwPostEmptyEvent();
        }),
        app_(session_, Theme::install(font_folder(), window_.scale())) {
    if (!options_.traces.empty()) session_.open(options_.traces);
    if (!options_.compared.empty()) session_.compare_with({options_.compared});
  }

  void take_screenshot() {
    for (session_.update(0); session_.is_working(); session_.update(0)) glfwWaitEvents();
    for (const auto& side : session_.sides) {
      if (!side->error.empty()) throw InputError(side->error);
    }
    for (int frame = 0; frame < kFramesToSettle; ++frame) build_frame();
    window_.paint();
    window_.save_png(options_.screenshot);
    write_state(true);
  }

  void show() {
    int frames_left = kFramesToSettle;
    while (glfwWindowShouldClose(window_.handle()) == GLFW_FALSE) {
      frames_left > 0 ? glfwPollEvents() : glfwWaitEvents();
      const bool was_woken = woken_.exchange(false);
      if (frames_left == 0 && !was_woken && !input_.has_more()) continue;
      if (frames_left == 0) last_frame_seconds_ = glfwGetTime() - 0.016;
      const bool was_working = session_.is_working();
      const bool is_changing = build_frame() || was_working != session_.is_working();
      window_.paint();
      window_.present();
      frames_left = is_changing ? kFramesToSettle : std::max(0, frames_left - 1);
      set_title();
      write_state(frames_left == 0 && !session_.is_working());
    }
  }

 private:
  /// Returns whether there was input, or the view is on the move.
  bool build_frame() {
    if (window_.scale() != app_.ui().theme.scale) {
      app_.set_theme(Theme::install(font_folder(), window_.scale()));
      Window::reload_fonts();
    }
    const double now_seconds = glfwGetTime();
    const double seconds = std::min(now_seconds - last_frame_seconds_, kLongestFrameSeconds);
    last_frame_seconds_ = now_seconds;
    Window::begin_frame();
    const bool had_input = options_.screenshot.empty() && input_.hand_over(app_, seconds);
    if (!options_.screenshot.empty()) ImGui::GetIO().MousePos = {-FLT_MAX, -FLT_MAX};
    const Interval view = session_.camera.shown();
    session_.update(seconds);
    ImGui::NewFrame();
    app_.draw();
    ImGui::Render();
    ++frames_;
    return had_input || session_.camera.is_moving() || view != session_.camera.shown();
  }

  void set_title() {
    const std::string title =
        session_.sides.empty() ? "gapscope" : session_.sides.front()->name + " - gapscope";
    if (std::exchange(title_, title) != title) glfwSetWindowTitle(window_.handle(), title.c_str());
  }

  void write_state(bool is_at_rest) const {
    if (options_.state.empty()) return;
    const fs::path partial = options_.state.string() + ".partial";
    std::ofstream(partial) << state_json(app_, {frames_, input_.presses(), is_at_rest});
    std::error_code error;
    fs::rename(partial, options_.state, error);
    if (error) {
      throw InputError("cannot write " + options_.state.string() + ": " + error.message() +
                       "; choose another file for --state");
    }
  }

  Options options_;
  Window window_;
  Input input_;
  std::atomic<bool> woken_ = false;
  Session session_;
  App app_;
  double last_frame_seconds_ = 0;
  int64_t frames_ = 0;
  std::string title_;
};

[[noreturn]] void fail(const std::exception& error) {
  std::cerr << "gapscope: " << printable(error.what()) << '\n';
  std::_Exit(kBadInput);
}

// The process ends with the viewer still alive: work in the background may yet wake it, and
// freeing a long trace takes time.
[[noreturn]] void run(const Options& options) {
  check_output(options.screenshot, "--screenshot", ".png");
  check_output(options.state, "--state", ".json");
  Viewer viewer(options);
  try {
    options.screenshot.empty() ? viewer.show() : viewer.take_screenshot();
  } catch (const std::exception& error) {
    fail(error);
  }
  std::_Exit(0);
}

}  // namespace
}  // namespace gapscope::viewer

int main(int count, char** arguments) {
  try {
    gapscope::viewer::run(gapscope::viewer::options_from({arguments + 1, arguments + count}));
  } catch (const std::exception& error) {
    gapscope::viewer::fail(error);
  }
}
