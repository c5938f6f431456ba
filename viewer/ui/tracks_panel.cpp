#include "viewer/ui/tracks_panel.h"

#include <fmt/format.h>

#include "base/quantities.h"
#include "render/document/palette.h"

namespace gapscope::viewer {
namespace {

constexpr double kZoomPerNotch = 0.75;
constexpr float kTickSpacing = 110;
constexpr size_t kMostTooltipFrames = 6;

Viewport viewport_of(const Ui& ui, const Side& side, const Box& area) {
  return {shifted(ui.session.camera.shown(), side.shift_ns), area.width()};
}

/// Where the selected range lies across `area`; of no width if it is out of sight.
Box range_box(const Session& session, const Box& area) {
  const Viewport view{session.camera.shown(), area.width()};
  const Interval shown = session.range.value_or(Interval{}).within(view.time);
  if (shown.empty()) return {};
  const auto x_of = [&](int64_t ns) {
    return std::floor(area.left + static_cast<float>(view.x_of(ns)));
  };
  return {x_of(shown.start_ns), area.top, x_of(shown.end_ns) + 1, area.bottom};
}

/// A range's ledger is that of the rank on whose tracks it was begun.
void choose_rank_of(const Band& band, Side& side) {
  const TracedRank* traced = side.job->parts[band.part]->rank_of(band.process);
  if (traced == nullptr || traced->overview_rank == side.rank) return;
  const size_t step = side.step;
  side.choose_rank(traced->overview_rank);
  if (step < side.steps().size()) side.step = step;
}

void describe_sample(Ui& ui, const Part& part, const Sample& sample) {
  const Trace& trace = part.trace;
  std::vector<std::string> lines;
  if (const FrameId frame = trace.stacks[sample.native_stack].frame; is_set(frame))
    lines.emplace_back(trace.strings[trace.frames[frame].function].substr(0, 200));
  StackId stack = sample.stack;
  for (; is_set(stack) && lines.size() < kMostTooltipFrames; stack = trace.stacks[stack].caller) {
    const FrameId frame = trace.stacks[stack].frame;
    lines.push_back(fmt::format("{}  {}", line_name(trace, frame),
                                trace.strings[trace.frames[frame].function]));
  }
  if (const FrameId site = trace.stacks[stack].user_frame; is_set(site))
    lines.push_back("… " + line_name(trace, site));
  tooltip(ui,
          fmt::format("Sample: {}{}", spoken(part.activity_of(sample)),
                      sample.blocked ? ", blocked" : ""),
          lines);
}

void describe(Ui& ui, const Side& side, const Pointed& pointed, Interval under_pointer) {
  const Part& part = *side.job->parts[pointed.band->part];
  if (pointed.block) {
    const Block& block = *pointed.block;
    const FrameId site = part.timeline.call_site(part.rows.event_at(block.longest)).site;
    const std::string others =
        block.events.count() > 1
            ? fmt::format("The longest of {} here", counted(block.events.count(), "event"))
            : "";
    tooltip(
        ui, part.name_of(block.label),
        {fmt::format("{}  {}", duration(block.longest_ns), line_name(part.trace, site)), others});
  } else if (pointed.phases) {
    const PhaseCaption caption =
        caption_of(part.rank_of(pointed.band->process)->phases, *pointed.phases);
    tooltip(ui, caption.heading, caption.lines);
  } else if (pointed.sample != nullptr) {
    describe_sample(ui, part, *pointed.sample);
  } else if (pointed.band->kind == Band::Kind::ledger) {
    const analyzers::Ledger ledger =
        part.rank_of(pointed.band->process)->over_time.lane.during(under_pointer);
    const std::string note(side.job->is_sampled() ? kEstimateNote : "");
    if (ledger.total_ns() > 0) tooltip(ui, "Here the step waits for", {note}, ledger);
  } else if (pointed.band->kind == Band::Kind::memory) {
    if (const auto caption = part.memory[pointed.band->memory_row].caption_of(under_pointer))
      tooltip(ui, caption->heading, caption->lines);
  } else if (pointed.is_unrecorded) {
    tooltip(ui, "Operators were not recorded here",
            {"That keeps the profiler within its budget; `gapscope run --full` records all."});
  }
}

}  // namespace

void TracksPanel::draw(Ui& ui, const Box& box) {
  const Theme& theme = ui.theme;
  const Box ruler{box.left + theme.px(kNamesWidth), box.top,
                  box.right - ImGui::GetStyle().ScrollbarSize, box.top + theme.px(22)};
  pointer_share_.reset();
  if (ruler.width() < theme.px(20) || box.bottom <= ruler.bottom) return;
  draw_ruler(ui, ruler);
  ImGui::SetCursorScreenPos({box.left, ruler.bottom});
  if (ImGui::BeginChild("tracks", {box.width(), box.bottom - ruler.bottom}, false,
                        ImGuiWindowFlags_NoScrollWithMouse)) {
    draw_tracks(ui, {ruler.left, ruler.bottom, ruler.right, box.bottom});
  }
  ImGui::EndChild();
}

void TracksPanel::draw_ruler(Ui& ui, const Box& box) const {
  const Theme& theme = ui.theme;
  const Side& side = *ui.session.sides[index_];
  const Viewport view = viewport_of(ui, side, box);
  draw_text({box.left - theme.px(kNamesWidth - 8), box.top, box.left, box.bottom}, theme.small,
            kFaintInk, duration(view.time.duration_ns()) + " in view");
  for (const Tick& tick : ticks_of(view, side.job->extent.start_ns, theme.px(kTickSpacing))) {
    const float x = std::floor(box.left + static_cast<float>(view.x_of(tick.time_ns)));
    fill({x, box.top + theme.px(6), x + 1, box.bottom}, kRule);
    if (x + theme.px(4) + width_of(theme.small, tick.label) < box.right)
      draw_text({x + theme.px(4), box.top, box.right, box.bottom}, theme.small, kFaintInk,
                tick.label);
  }
  if (const Box range = range_box(ui.session, box); range.width() > 0) {
    const std::string length = duration(ui.session.range->duration_ns());
    const float half_px = width_of(theme.small, length) / 2;
    const float middle = (range.left + range.right) / 2;
    fill({std::min(range.left, middle - half_px - 4), box.top + theme.px(3),
          std::max(range.right, middle + half_px + 4), box.bottom},
         kAccent);
    draw_text({middle - half_px, box.top + theme.px(3), middle + half_px + 1, box.bottom},
              theme.small, kPaper, length);
  }
}

void TracksPanel::draw_tracks(Ui& ui, const Box& area) {
  Session& session = ui.session;
  const Side& side = *session.sides[index_];
  const Viewport view = viewport_of(ui, side, area);
  const std::vector<PlacedBand> placed =
      place_bands(*side.job, view.time, side.folded_bands, band_heights(ui.theme));
  const float top_px = ImGui::GetCursorScreenPos().y;
  const float height_px = placed.empty() ? 0 : placed.back().top_px + placed.back().height_px;
  ImGui::InvisibleButton(
      "canvas", {area.right - ImGui::GetCursorScreenPos().x, std::max(height_px, area.height())},
      ImGuiButtonFlags_MouseButtonLeft | ImGuiButtonFlags_MouseButtonRight |
          ImGuiButtonFlags_MouseButtonMiddle);
  const bool is_hovered = ImGui::IsItemHovered();
  const ImVec2 mouse = ImGui::GetIO().MousePos;
  const bool points_at_time = is_hovered && area.holds(mouse);
  if (points_at_time) pointer_share_ = (mouse.x - area.left) / area.width();
  ui.landmarks[fmt::format("tracks {}", index_)] = area;

  ImDrawList* list = ImGui::GetWindowDrawList();
  for (const Tick& tick : ticks_of(view, side.job->extent.start_ns, ui.theme.px(kTickSpacing))) {
    const float x = std::floor(area.left + static_cast<float>(view.x_of(tick.time_ns)));
    fill({x, area.top, x + 1, area.bottom}, kGrid);
  }
  draw_names(ui, area, top_px, placed, is_hovered);
  list->PushClipRect(area.top_left(), area.bottom_right(), true);
  TrackPainter painter(ui, side, area, top_px, placed);
  const Pointed pointed = painter.paint_bands(points_at_time ? std::optional(mouse) : std::nullopt);
  std::optional<EventRef> pointed_event;
  if (session.shows_arrows) painter.paint_links_in_view();
  if (pointed.block && pointed.band != nullptr) {
    const Part& part = *side.job->parts[pointed.band->part];
    pointed_event = {pointed.band->part, part.rows.event_at(pointed.block->longest)};
    painter.outline(*pointed_event, kFaintInk);
  }
  if (session.selection && session.active == index_) {
    painter.outline(session.selection->ref, kInk);
    painter.paint_links(session.selection->ref.part, session.selection->details.links, true);
  }
  if (const Box range = range_box(session, area); range.width() > 0) {
    fill(range, kAccentWash);
    fill({range.left, range.top, range.left + 1, range.bottom}, kAccent);
    fill({range.right - 1, range.top, range.right, range.bottom}, kAccent);
  }
  list->PopClipRect();

  reveal(ui, painter, area, top_px, placed);
  if (is_hovered) handle_wheel(ui, area);
  handle_buttons(ui, area, pointed_event);
  if (drag_ == Drag::undecided && pointed.band != nullptr)
    choose_rank_of(*pointed.band, *session.sides[index_]);
  if (scroll_px_ != 0)
    ImGui::SetScrollY(std::max(0.0F, ImGui::GetScrollY() + std::exchange(scroll_px_, 0)));
  if (pointed.band != nullptr && drag_ == Drag::none) {
    const int64_t time_ns = view.time_at(mouse.x - area.left);
    describe(ui, side, pointed,
             {time_ns, std::max(time_ns + 1, view.time_at(mouse.x - area.left + 2))});
  }
}

void TracksPanel::draw_names(Ui& ui, const Box& area, float top_px,
                             std::span<const PlacedBand> placed, bool is_hovered) const {
  const Theme& theme = ui.theme;
  Side& side = *ui.session.sides[index_];
  const float left = area.left - theme.px(kNamesWidth);
  const BandHeights heights = band_heights(theme);
  for (const PlacedBand& place : placed) {
    const Band& band = side.job->bands[place.band];
    const bool is_heading = band.kind == Band::Kind::heading;
    const Box box{left, top_px + place.top_px, is_heading ? area.right : area.left,
                  top_px + place.top_px + place.height_px};
    if (box.bottom < area.top || box.top > area.bottom) continue;
    if (is_heading) fill(box, kHeading);
    const float rule_px = box.bottom + std::floor(heights.gap_px / 2);
    if (!is_heading) fill({left, rule_px, area.right, rule_px + 1}, kGrid);
    // The name of a tall track stays in sight while any of the track does.
    const float line_px =
        place.rows > 0 || band.kind == Band::Kind::events ? heights.row_px : box.height();
    const float top = std::clamp(area.top, box.top, std::max(box.top, box.bottom - line_px));
    const Box name{left + theme.px(20), top, box.right - theme.px(4), top + line_px};
    draw_text(name, is_heading ? theme.bold : theme.small, kInk, band.name);
    ui.landmarks[fmt::format("band {} {}", index_, band.name)] = {left, box.top, area.right,
                                                                  box.bottom};
    const bool is_folded = side.folded_bands.contains(place.band);
    const bool can_fold = is_heading || is_folded || place.rows > 1;
    const ImVec2 at{left + theme.px(11), top + line_px / 2};
    const float size = theme.px(4);
    if (can_fold) {
      ImGui::GetWindowDrawList()->AddTriangleFilled(
          is_folded ? ImVec2{at.x - size / 2, at.y - size} : ImVec2{at.x - size, at.y - size / 2},
          is_folded ? ImVec2{at.x + size, at.y} : ImVec2{at.x + size, at.y - size / 2},
          is_folded ? ImVec2{at.x - size / 2, at.y + size} : ImVec2{at.x, at.y + size}, kFaintInk);
    }
    const ImVec2 mouse = ImGui::GetIO().MousePos;
    if (!is_hovered || !box.holds(mouse) || mouse.x >= area.left) continue;
    if (width_of(theme.small, band.name) > name.width()) tooltip(ui, band.name, {});
    if (can_fold && ImGui::IsMouseClicked(ImGuiMouseButton_Left) &&
        side.folded_bands.erase(place.band) == 0) {
      side.folded_bands.insert(place.band);
    }
  }
}

void TracksPanel::reveal(Ui& ui, const TrackPainter& painter, const Box& area, float top_px,
                         std::span<const PlacedBand> placed) {
  Session& session = ui.session;
  // Tracks change their depth as the view moves, so this waits until it has arrived.
  if (!session.reveal || session.active != index_ || session.camera.is_moving()) return;
  const Side& side = *session.sides[index_];
  const std::optional<EventRef> event = std::exchange(session.reveal, {})->event;
  if (event) {
    const std::optional<Box> box = painter.box_of(*event);
    if (box && (box->top < area.top || box->bottom > area.bottom))
      scroll_px_ += box->top - (area.top + area.bottom) / 2;
    return;
  }
  for (const PlacedBand& place : placed) {
    const Band& band = side.job->bands[place.band];
    const TracedRank* traced = side.job->parts[band.part]->rank_of(band.process);
    if (traced != nullptr && traced->overview_rank == side.rank)
      return scroll_by(top_px + place.top_px - area.top);
  }
}

void TracksPanel::handle_wheel(Ui& ui, const Box& area) {
  const ImGuiIO& io = ImGui::GetIO();
  if (io.MouseWheelH != 0) ui.session.camera.pan(-0.05 * io.MouseWheelH);
  if (io.MouseWheel == 0) return;
  if (io.KeyShift || io.MousePos.x < area.left) return scroll_by(-io.MouseWheel * ui.theme.px(60));
  ui.session.camera.zoom(std::pow(kZoomPerNotch, io.MouseWheel), pointer_share_.value_or(0.5));
}

void TracksPanel::handle_buttons(Ui& ui, const Box& area, std::optional<EventRef> pointed) {
  Session& session = ui.session;
  const ImGuiIO& io = ImGui::GetIO();
  const int64_t time_ns =
      Viewport{session.camera.shown(), area.width()}.time_at(io.MousePos.x - area.left);
  if (ImGui::IsItemActivated() && area.holds(io.MousePos)) {
    session.activate(index_);
    drag_ = io.MouseDown[ImGuiMouseButton_Left] && !io.KeyShift ? Drag::undecided : Drag::pan;
    drag_start_ns_ = time_ns;
    if (drag_ == Drag::pan || !pointed || !ImGui::IsMouseDoubleClicked(ImGuiMouseButton_Left))
      return;
    session.select(*pointed);
    session.focus();
    drag_ = Drag::none;
  }
  if (drag_ == Drag::undecided && ImGui::IsMouseDragging(ImGuiMouseButton_Left, ui.theme.px(4)))
    drag_ = Drag::range;
  if (drag_ == Drag::range)
    session.select_range({std::min(drag_start_ns_, time_ns), std::max(drag_start_ns_, time_ns)});
  if (drag_ == Drag::pan) {
    session.camera.pan(-io.MouseDelta.x / area.width());
    session.camera.arrive();
    scroll_by(-io.MouseDelta.y);
  }
  if (ImGui::IsItemActive()) return;
  if (drag_ == Drag::undecided) pointed ? session.select(*pointed) : session.clear_selection();
  drag_ = Drag::none;
}

}  // namespace gapscope::viewer
