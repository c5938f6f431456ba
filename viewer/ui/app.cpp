#include "viewer/ui/app.h"

#include <fmt/format.h>

#include "base/quantities.h"
#include "formats/load.h"
#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

constexpr double kZoomPerSecond = 12;
constexpr double kWidthsPerSecond = 1.2;
constexpr double kScrollPerSecond = 700;
/// ImGui takes a frame to move the focus, and another to take text there.
constexpr int kFramesToFocus = 3;

template <typename Draw>
void in_box(const char* name, const Box& box, ImU32 background, const Draw& draw) {
  if (box.width() < 1 || box.height() < 1) return;
  fill(box, background);
  ImGui::SetCursorScreenPos(box.top_left());
  if (ImGui::BeginChild(name, {box.width(), box.height()}, false,
                        ImGuiWindowFlags_AlwaysUseWindowPadding)) {
    draw();
  }
  ImGui::EndChild();
}

/// A few lines in the middle of an empty box.
template <typename Draw>
void notice(const Theme& theme, const Box& box, const Draw& draw) {
  const float margin_px = std::max(0.0F, (box.width() - theme.px(620)) / 2);
  in_box("notice",
         {box.left + margin_px, box.top + box.height() / 3, box.right - margin_px, box.bottom},
         kPaper, draw);
}

void draw_wait(Ui& ui, const Side& side, const Box& box) {
  notice(ui.theme, box, [&] {
    if (!side.error.empty()) {
      paragraph("This cannot be shown", ui.theme.title, kAlarm);
      paragraph(side.error);
      return paragraph("Drop another trace here to open it.", nullptr, kFaintInk);
    }
    paragraph(side.task + "…", ui.theme.bold);
    const float share = side.share_done >= 0 ? static_cast<float>(side.share_done) : 1;
    ImGui::ProgressBar(share, {-1, ui.theme.px(8)}, "");
  });
}

}  // namespace

void App::run(Command command) {
  Session& session = ui_.session;
  switch (command) {
    case Command::focus: return session.focus();
    case Command::show_everything: return session.show_everything();
    case Command::next_step: return session.move_steps(1);
    case Command::previous_step: return session.move_steps(-1);
    case Command::next_event: return session.move_selection(true);
    case Command::previous_event: return session.move_selection(false);
    case Command::next_match: return session.go_to_match(true);
    case Command::previous_match: return session.go_to_match(false);
    case Command::search: search_frames_left_ = session.sides.empty() ? 0 : kFramesToFocus; return;
    case Command::toggle_path: session.shows_path = !session.shows_path; return;
    case Command::toggle_arrows: session.shows_arrows = !session.shows_arrows; return;
    case Command::toggle_table:
      wanted_tab_ = tab_ == Tab::costs ? Tab::selection : Tab::costs;
      return;
    case Command::toggle_help: shows_help_ = !shows_help_; return;
    case Command::clear: break;
  }
  if (std::exchange(shows_help_, false)) return;
  session.selection || session.range ? session.clear_selection() : session.set_query({});
}

void App::move(const Motion& motion, double seconds) {
  Session& session = ui_.session;
  const double anchor = tracks_[0].pointer_share().value_or(
      session.sides.size() > 1 ? tracks_[1].pointer_share().value_or(0.5) : 0.5);
  if (motion.zoom != 0)
    session.camera.zoom(std::pow(kZoomPerSecond, -motion.zoom * seconds), anchor);
  if (motion.pan != 0) session.camera.pan(kWidthsPerSecond * motion.pan * seconds);
  tracks_[session.active].scroll_by(ui_.theme.scale *
                                    static_cast<float>(kScrollPerSecond * motion.scroll * seconds));
}

void App::drop(const std::vector<std::filesystem::path>& paths, bool on_lower_half) {
  Session& session = ui_.session;
  const bool compares = on_lower_half && !session.sides.empty() && session.sides[0]->error.empty();
  compares ? session.compare_with(paths) : session.open(paths);
}

/// Brings up the tab that shows what has just been chosen.
void App::follow_session() {
  const Session& session = ui_.session;
  const std::optional<EventRef> selected =
      session.selection ? std::optional(session.selection->ref) : std::nullopt;
  const bool table_led_there = tab_ == Tab::costs && session.query.kind == Query::Kind::name;
  if (selected && selected != selected_ && !table_led_there) wanted_tab_ = Tab::selection;
  if (session.range && !had_range_ && tab_ != Tab::costs) wanted_tab_ = Tab::selection;
  if (session.sampled_line && !had_sampled_line_) wanted_tab_ = Tab::selection;
  had_sampled_line_ = session.sampled_line.has_value();
  if (session.diff && !had_diff_) wanted_tab_ = Tab::diff;
  selected_ = selected;
  had_range_ = session.range.has_value();
  had_diff_ = session.diff.has_value();
  if (session.query.kind != Query::Kind::text) search_.front() = '\0';
}

void App::draw() {
  const Theme& theme = ui_.theme;
  const ImVec2 screen = ImGui::GetIO().DisplaySize;
  ui_.landmarks.clear();
  follow_session();
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(screen);
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {0, 0});
  ImGui::Begin("gapscope", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove |
                   ImGuiWindowFlags_NoBringToFrontOnFocus | ImGuiWindowFlags_NoScrollWithMouse);
  ImGui::PopStyleVar();
  if (ui_.session.sides.empty()) {
    notice(theme, {0, 0, screen.x, screen.y}, [&] {
      paragraph("Drop a trace here", theme.title);
      paragraph(fmt::format("One from {}. Several files, or a folder, are the ranks of one job.",
                            formats::kReadableSources));
    });
  } else {
    const float top = theme.px(40);
    const float grip_px = theme.px(5);
    const float left = std::min(theme.px(answer_width_), std::floor(screen.x / 3));
    const float bottom =
        screen.y - std::min(theme.px(details_height_),
                            std::floor(screen.y * (has_dragged_details_ ? 0.7F : 0.3F)));
    draw_toolbar({0, 0, screen.x, top});
    in_box("answer", {0, top, left, screen.y}, kPanel, [&] { draw_answer(ui_); });
    const size_t count = ui_.session.sides.size();
    const float each_px = std::floor((bottom - top) / static_cast<float>(count));
    for (size_t i = 0; i < count; ++i) {
      const float side_top = top + each_px * static_cast<float>(i);
      draw_side(i, {left + grip_px, side_top, screen.x, side_top + each_px});
    }
    in_box("details", {left + grip_px, bottom + grip_px, screen.x, screen.y}, kPaper,
           [&] { draw_tabs(); });
    draw_splitter("answer's edge", {left, top, left + grip_px, screen.y}, answer_width_);
    draw_splitter("details' edge", {left + grip_px, bottom, screen.x, bottom + grip_px},
                  details_height_);
  }
  ImGui::End();
  if (shows_help_) draw_help(ui_);
  search_frames_left_ = std::max(0, search_frames_left_ - 1);
}

void App::draw_splitter(const char* name, const Box& box, float& size) {
  if (box.width() < 1 || box.height() < 1) return;
  const bool is_upright = box.height() > box.width();
  ImGui::SetCursorScreenPos(box.top_left());
  ImGui::InvisibleButton(name, {box.width(), box.height()});
  const bool is_used = ImGui::IsItemHovered() || ImGui::IsItemActive();
  fill(box, is_used ? kAccent : kHeading);
  if (is_used)
    ImGui::SetMouseCursor(is_upright ? ImGuiMouseCursor_ResizeEW : ImGuiMouseCursor_ResizeNS);
  if (!ImGui::IsItemActive()) return;
  has_dragged_details_ = has_dragged_details_ || !is_upright;
  const ImGuiIO& io = ImGui::GetIO();
  const float size_px = is_upright ? io.MousePos.x : io.DisplaySize.y - io.MousePos.y;
  size = std::max(is_upright ? 330.0F : 44.0F, size_px / ui_.theme.scale);
}

void App::draw_toolbar(const Box& box) {
  Session& session = ui_.session;
  const Theme& theme = ui_.theme;
  fill({box.left, box.bottom - 1, box.right, box.bottom}, kRule);
  const float controls_left =
      std::min(theme.px(answer_width_), std::max(theme.px(90), box.right - theme.px(1000)));
  draw_text({theme.px(12), box.top, controls_left - theme.px(8), box.bottom}, theme.bold, kInk,
            session.sides.front()->name);
  ImGui::SetCursorScreenPos(
      {controls_left + theme.px(5), std::floor((box.height() - ImGui::GetFrameHeight()) / 2)});
  const auto control = [&](const char* name, bool was_used) {
    ui_.landmarks[name] = last_item_box();
    ImGui::SameLine(0, theme.px(14));
    return was_used;
  };
  control("critical path", ImGui::Checkbox("Critical path", &session.shows_path));
  control("arrows", ImGui::Checkbox("Arrows", &session.shows_arrows));
  if (control("whole run", ImGui::Button("Whole run"))) session.show_everything();
  if (control("help", ImGui::Button("Help"))) shows_help_ = !shows_help_;
  if (session.sides.size() > 1 && control("stop comparing", ImGui::Button("Stop comparing")))
    session.stop_comparing();
  draw_search();
}

void App::draw_search() {
  Session& session = ui_.session;
  ImGui::SetNextItemWidth(std::clamp(ImGui::GetContentRegionAvail().x - ui_.theme.px(170),
                                     ui_.theme.px(90), ui_.theme.px(250)));
  if (search_frames_left_ == kFramesToFocus) ImGui::SetKeyboardFocusHere();
  const bool is_wide = ImGui::CalcItemWidth() >= ui_.theme.px(245);
  ImGui::InputTextWithHint("##search", is_wide ? "Search names or file:line (Ctrl+F)" : "Search",
                           search_.data(), search_.size(), ImGuiInputTextFlags_AutoSelectAll);
  ui_.landmarks["search"] = last_item_box();
  const std::string text = search_.data();
  if (text != (session.query.kind == Query::Kind::text ? session.query.text : ""))
    session.set_query(text.empty() ? Query{} : Query{Query::Kind::text, text});
  const Side& side = *session.active_side();
  ImGui::SameLine();
  if (!session.problem.empty()) return label(session.problem, nullptr, kAlarm);
  if (session.query.kind == Query::Kind::none) return ImGui::NewLine();
  if (!side.highlight || side.highlighting.is_pending())
    return label("Looking…", nullptr, kFaintInk);
  if (side.highlight->count == 0)
    return label(session.sampled_line ? "Only samples are lit" : "No event to highlight", nullptr,
                 kFaintInk);
  if (ImGui::ArrowButton("previous", ImGuiDir_Left)) session.go_to_match(false);
  ImGui::SameLine(0, ui_.theme.px(2));
  if (ImGui::ArrowButton("next", ImGuiDir_Right)) session.go_to_match(true);
  ImGui::SameLine();
  label(counted(side.highlight->count, "event"), nullptr, kAccent);
}

void App::draw_side(size_t index, Box box) {
  const Theme& theme = ui_.theme;
  const Session& session = ui_.session;
  const Side& side = *session.sides[index];
  ImGui::PushID(static_cast<int>(index));
  if (session.sides.size() > 1) {
    const Box title{box.left, box.top, box.right, box.top + theme.px(22)};
    const bool is_active = index == session.active;
    fill(title, is_active ? kAccent : kRule);
    draw_text({title.left + theme.px(8), title.top, title.right, title.bottom}, theme.bold,
              is_active ? kPaper : kInk, (index == 0 ? "Before: " : "After: ") + side.name);
    box.top = title.bottom;
  }
  const bool has_room = box.height() >= theme.px(170);
  if ((side.steps().size() > 1 && has_room) || (side.overview && side.overview->ranks.size() > 1)) {
    const bool is_cramped = session.sides.size() > 1 && side.overview->ranks.size() == 1;
    const Box strip{box.left, box.top, box.right, box.top + theme.px(is_cramped ? 48 : 68)};
    draw_step_strip(ui_, index, strip);
    box.top = strip.bottom;
  }
  side.job ? tracks_[index].draw(ui_, box) : draw_wait(ui_, side, box);
  ImGui::PopID();
}

void App::draw_tabs() {
  const Session& session = ui_.session;
  const Side& side = *session.active_side();
  if (!side.overview || !ImGui::BeginTabBar("tabs")) return;
  const auto tab = [&](Tab which, const char* name, const auto& draw) {
    const bool is_open = ImGui::BeginTabItem(
        name, nullptr, wanted_tab_ == which ? ImGuiTabItemFlags_SetSelected : 0);
    ui_.landmarks[fmt::format("tab {}", name)] = last_item_box();
    if (!is_open) return;
    tab_ = which;
    if (ImGui::BeginChild("page")) draw();
    ImGui::EndChild();
    ImGui::EndTabItem();
  };
  tab(Tab::selection, "Selection", [&] { draw_selection(ui_); });
  if (side.job) {
    tab(Tab::costs, "Operators and kernels", [&] { draw_cost_table(ui_); });
    FlameView& flame = ui_.session.sides[session.active]->flame;
    if (!flame.boxes.empty()) tab(Tab::flame, "Flame graph", [&] { draw_flame(ui_, flame); });
    tab(Tab::report, "Report", [&] { draw_document(ui_, side.report); });
  }
  if (session.diff) tab(Tab::diff, "Diff", [&] { draw_document(ui_, *session.diff); });
  wanted_tab_.reset();
  ImGui::EndTabBar();
}

}  // namespace gapscope::viewer
