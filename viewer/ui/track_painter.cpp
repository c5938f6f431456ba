#include "viewer/ui/track_painter.h"

#include "base/numbers.h"
#include "base/text.h"
#include "render/document/palette.h"
#include "viewer/ui/memory_painter.h"

namespace gapscope::viewer {
namespace {

constexpr int64_t kFoldPixels = 3;
constexpr float kLeastLabelledWidth = 26;
constexpr ImU32 kWaitColour = rgb(0x8a5a00);
constexpr ImU32 kPathColour = rgb(0xd1242f);

bool is_dark(ImU32 colour) {
  const ImVec4 parts = ImGui::ColorConvertU32ToFloat4(colour);
  return 0.3F * parts.x + 0.59F * parts.y + 0.11F * parts.z < 0.5F;
}

Box inset(const Box& box, float by_px) {
  return {box.left + by_px, box.top, box.right - by_px, box.bottom};
}

/// Where little fits, "aten::" or a folder alone would say nothing.
std::string_view without_scope(std::string_view name) {
  if (const size_t file = name.find("): "); file != std::string_view::npos)
    return name.substr(file + 3);
  const size_t scope = name.substr(0, name.find_first_of("<( ")).rfind("::");
  return scope != std::string_view::npos ? name.substr(scope + 2) : name;
}

/// "mlp (MLP)" for "GPT.h.0.mlp (MLP)", whose start the rows above it show.
std::string_view without_parents(std::string_view name) {
  const size_t dot = name.substr(0, name.find(" (")).rfind('.');
  return dot != std::string_view::npos ? name.substr(dot + 1) : name;
}

/// How many pixels of a column's height each category has, from the bottom up.
using ColumnHeights = std::array<int, kValueCount<analyzers::Category>>;

ColumnHeights heights_of(const analyzers::Amounts& amounts_ns, float height_px) {
  const double total_ns = std::accumulate(amounts_ns.begin(), amounts_ns.end(), 0.0);
  ColumnHeights heights{};
  double below_ns = 0;
  int below_px = 0;
  for (size_t i = 0; total_ns > 0 && i < heights.size(); ++i) {
    below_ns += amounts_ns[i];
    heights[i] = static_cast<int>(std::lround(height_px * below_ns / total_ns)) - below_px;
    below_px += heights[i];
  }
  return heights;
}

void paint_column(const Ui& ui, const Box& box, const ColumnHeights& heights) {
  const Query& query = ui.session.query;
  Box part{box.left, box.bottom, box.right, box.bottom};
  for (const analyzers::Category category : all_values<analyzers::Category>()) {
    if (heights[index_of(category)] <= 0) continue;
    part.bottom = part.top;
    part.top -= static_cast<float>(heights[index_of(category)]);
    const bool is_unlit = query.kind == Query::Kind::category && query.category != category;
    const ImU32 colour =
        is_unlit ? mixed(colour_for(category), kPaper, 0.85F) : colour_for(category);
    fill(part, colour);
    if (part.width() < ui.theme.px(40) || part.height() < ui.theme.small->FontSize) continue;
    const std::string name = spoken(category);
    if (width_of(ui.theme.small, name) + ui.theme.px(8) < part.width())
      draw_text(inset(part, ui.theme.px(4)), ui.theme.small, is_dark(colour) ? kPaper : kInk, name);
  }
}

/// Stacks them from the bottom up, in whole pixels.
void paint_shares(const Box& box, std::span<const int64_t> times_ns,
                  std::span<const ImU32> colours) {
  const int64_t total_ns = std::accumulate(times_ns.begin(), times_ns.end(), int64_t{0});
  int64_t below_ns = 0;
  float bottom = box.bottom;
  for (size_t i = 0; i < times_ns.size(); ++i) {
    below_ns += times_ns[i];
    const float top =
        box.bottom - std::round(box.height() * static_cast<float>(ratio(below_ns, total_ns)));
    if (top < bottom) fill({box.left, top, box.right, bottom}, colours[i]);
    bottom = top;
  }
}

}  // namespace

BandHeights band_heights(const Theme& theme) {
  return {theme.px(22), theme.px(30), theme.px(19), theme.px(8), theme.px(5), theme.px(20)};
}

TrackPainter::TrackPainter(const Ui& ui, const Side& side, const Box& area, float top_px,
                           std::span<const PlacedBand> placed)
    : ui_(&ui),
      side_(&side),
      job_(side.job.get()),
      area_(area),
      top_px_(top_px),
      placed_(placed),
      view_{shifted(ui.session.camera.shown(), side.shift_ns), area.width()},
      heights_(band_heights(ui.theme)),
      pixel_ns_(std::llround(std::min(view_.ns_per_px() * ui.theme.px(1), 1e17))) {}

float TrackPainter::x_of(int64_t time_ns) const {
  // A float could not hold the far end of a long event, which nobody sees anyway.
  constexpr double kBeyondPx = 1e5;
  return area_.left + static_cast<float>(std::clamp(view_.x_of(time_ns), -kBeyondPx, kBeyondPx));
}

Box TrackPainter::span_of(Interval at, float top_px, float bottom_px) const {
  const float left = std::floor(std::max(x_of(at.start_ns), area_.left - 4));
  const float right = std::floor(std::min(x_of(at.end_ns), area_.right + 4));
  return {left, top_px, std::max(right, left + 1), bottom_px};
}

Box TrackPainter::box_of(const PlacedBand& place) const {
  return {area_.left, top_px_ + place.top_px, area_.right,
          top_px_ + place.top_px + place.height_px};
}

bool TrackPainter::is_in_sight(const Box& box) const {
  return box.bottom > area_.top && box.top < area_.bottom;
}

bool TrackPainter::is_pointed(const Box& box, float slack_px) const {
  return pointer_ && inset(box, -slack_px).holds(*pointer_);
}

Pointed TrackPainter::paint_bands(std::optional<ImVec2> pointer) {
  pointer_ = pointer;
  for (const PlacedBand& place : placed_) {
    const Band& band = job_->bands[place.band];
    const Box box = box_of(place);
    if (!is_in_sight(box)) continue;
    if (is_pointed(box, 0)) pointed_.band = &band;
    if (band.kind == Band::Kind::phases) paint_phases(band, box);
    if (band.kind == Band::Kind::ledger) paint_ledger(band, box);
    if (band.kind == Band::Kind::events) paint_track(band, place, box);
    if (band.kind == Band::Kind::memory)
      paint_memory(ui_->theme, job_->parts[band.part]->memory[band.memory_row], view_, box);
  }
  return pointed_;
}

void TrackPainter::paint_phases(const Band& band, const Box& box) {
  const Theme& theme = ui_->theme;
  const PhaseRow& row = job_->parts[band.part]->rank_of(band.process)->phases;
  std::vector<ImU32> colours;
  colours.reserve(row.phases().size());
  for (const analyzers::PhaseLane::Named& phase : row.phases())
    colours.push_back(colour_for_phase(phase.name));
  std::vector<int64_t> times_ns;
  for (const PhaseBlock& block : row.blocks_in(view_.time, kFoldPixels * pixel_ns_)) {
    Box shape = span_of(block.at, box.top, box.bottom);
    if (is_pointed(shape, 0)) pointed_.phases = block;
    if (block.count() > 1) {
      row.times_in(block, times_ns);
      paint_shares(shape, times_ns, colours);
      continue;
    }
    fill(shape, colours[row.phase_of(block)]);
    if (shape.width() < theme.px(kLeastLabelledWidth)) continue;
    shape.left = std::max(shape.left, area_.left);
    draw_text(inset(shape, theme.px(3)), theme.small, kInk,
              printable(row.phases()[row.phase_of(block)].name));
  }
}

void TrackPainter::paint_ledger(const Band& band, const Box& box) const {
  const Part& part = *job_->parts[band.part];
  const analyzers::LedgerLane& lane = part.rank_of(band.process)->over_time.lane;
  const Interval life = part.timeline.lifetime(band.process).within(view_.time);
  for (const auto& [outside, name] :
       {std::pair(life.within({INT64_MIN, lane.span().start_ns}), "start-up"),
        std::pair(life.within({lane.span().end_ns, INT64_MAX}), "after the last step")}) {
    if (outside.empty()) continue;
    const Box stretch = span_of(outside, box.top, box.bottom);
    fill(stretch, kGrid);
    if (stretch.width() > width_of(ui_->theme.small, name) + ui_->theme.px(12))
      draw_text(inset(stretch, ui_->theme.px(6)), ui_->theme.small, kFaintInk, name);
  }
  analyzers::LedgerLane::Cursor cursor(lane);
  const float column_px = ui_->theme.px(2);
  const std::vector<float> bounds_px = step_bounds_px(band);
  auto next_bound = bounds_px.begin();
  ColumnHeights run{};
  Box run_box{box.left, box.top, box.left, box.bottom};
  while (run_box.right < box.right) {
    const int64_t start_ns = view_.time_at(run_box.right - box.left);
    const int64_t end_ns =
        std::max(start_ns + 1, view_.time_at(run_box.right + column_px - box.left));
    const ColumnHeights heights = heights_of(cursor.ns_during({start_ns, end_ns}), box.height());
    // A label never lies across a step's bound.
    const auto passed =
        std::exchange(next_bound, std::upper_bound(next_bound, bounds_px.end(), run_box.right));
    if (heights != run || passed != next_bound) {
      paint_column(*ui_, run_box, run);
      run = heights;
      run_box.left = run_box.right;
    }
    run_box.right += column_px;
  }
  paint_column(*ui_, run_box, run);
  for (const float x : bounds_px)
    fill({x - 1, box.top - heights_.gap_px, x + ui_->theme.px(1), box.bottom + heights_.gap_px},
         kInk);
}

std::vector<float> TrackPainter::step_bounds_px(const Band& band) const {
  const size_t rank = job_->parts[band.part]->rank_of(band.process)->overview_rank;
  const std::vector<StepSummary>& steps = job_->overview.ranks[rank].steps;
  if (steps.empty()) return {};
  const size_t first = step_at(steps, view_.time.start_ns);
  const size_t last = step_at(steps, view_.time.end_ns);
  if (static_cast<float>(last - first) * ui_->theme.px(24) > area_.width()) return {};
  std::vector<float> bounds_px;
  for (size_t step = first; step <= last; ++step) {
    for (const int64_t bound_ns : {steps[step].at.start_ns, steps[step].at.end_ns})
      bounds_px.push_back(std::floor(x_of(bound_ns)));
  }
  return bounds_px;
}

void TrackPainter::paint_track(const Band& band, const PlacedBand& place, const Box& box) {
  const TracedRank* traced = job_->parts[band.part]->rank_of(band.process);
  std::vector<Interval> path;
  if (ui_->session.shows_path && traced != nullptr && traced->over_time.path.contains(band.track))
    path = folded_intervals(traced->over_time.path.at(band.track), view_.time, pixel_ns_);
  // The outermost scopes are recorded between the windows too.
  if (band.layer != Rows::Layer::scopes) paint_unrecorded(band, box);
  if (band.shows_samples)
    paint_samples(band, {box.left, box.top, box.right, box.top + place.rows_offset_px});
  for (size_t depth = 0; depth < place.rows; ++depth) {
    const float top = box.top + place.rows_offset_px + static_cast<float>(depth) * heights_.row_px;
    const Box row{box.left, top, box.right, top + heights_.row_px};
    if (is_in_sight(row)) paint_row(band, band.stack.first + depth, row, path);
  }
  for (const Interval stretch : path)
    fill(span_of(stretch, box.top - ui_->theme.px(3), box.top), kPathColour);
}

void TrackPainter::paint_unrecorded(const Band& band, const Box& box) {
  constexpr std::string_view kNote = "operators not recorded";
  const Theme& theme = ui_->theme;
  ImDrawList* list = ImGui::GetWindowDrawList();
  for (const Interval gap :
       unrecorded_in(*job_->parts[band.part], band.track, view_.time, pixel_ns_)) {
    const Box stretch =
        span_of(gap, std::max(box.top, area_.top), std::min(box.bottom, area_.bottom));
    pointed_.is_unrecorded = pointed_.is_unrecorded || is_pointed(stretch, 0);
    fill(stretch, kPanel);
    if (stretch.width() < theme.px(6)) continue;
    list->PushClipRect(stretch.top_left(), stretch.bottom_right(), true);
    const float pitch_px = theme.px(9);
    const auto lines = static_cast<int>((stretch.width() + stretch.height()) / pitch_px);
    for (int line = 0; line <= lines; ++line) {
      const float x = stretch.left + pitch_px * static_cast<float>(line);
      list->AddLine({x, stretch.top}, {x - stretch.height(), stretch.bottom}, kRule, theme.px(1));
    }
    list->PopClipRect();
    const float note_px = width_of(theme.small, kNote);
    if (stretch.width() < 1.5F * note_px || box.height() < 2 * heights_.row_px) continue;
    const float left = stretch.left + (stretch.width() - note_px) / 2;
    const Box note{left, box.bottom - heights_.row_px, left + note_px, box.bottom};
    fill(inset(note, -theme.px(4)), kPanel);
    draw_text(note, theme.small, kFaintInk, kNote);
  }
}

void TrackPainter::paint_samples(const Band& band, const Box& box) {
  const Part& part = *job_->parts[band.part];
  const Query& query = ui_->session.query;
  const std::span<const Sample> samples = part.timeline.samples(band.track);
  const int64_t pitch_ns = std::max<int64_t>(1, kFoldPixels * pixel_ns_);
  for (auto sample = std::ranges::lower_bound(samples, view_.time.start_ns, {}, &Sample::time_ns);
       sample != samples.end() && sample->time_ns < view_.time.end_ns;
       sample = std::ranges::lower_bound(sample, samples.end(), sample->time_ns + pitch_ns, {},
                                         &Sample::time_ns)) {
    const analyzers::Category category = analyzers::category_of(part.activity_of(*sample));
    const FrameId site = part.trace.stacks[sample->stack].user_frame;
    const bool is_lit = !side_->highlight || side_->highlight->frames[band.part][index_of(site)] ||
                        (query.kind == Query::Kind::category && query.category == category);
    const float x = std::floor(x_of(sample->time_ns));
    const Box tick{x - 1, box.top, x - 1 + ui_->theme.px(3), box.bottom};
    fill({tick.left, tick.top, tick.right, tick.bottom - ui_->theme.px(2)},
         is_lit ? colour_for(category) : kRule);
    if (is_pointed(tick, ui_->theme.px(3))) pointed_.sample = &*sample;
  }
}

void TrackPainter::paint_row(const Band& band, size_t row, const Box& box,
                             std::span<const Interval> path) {
  const Part& part = *job_->parts[band.part];
  const Theme& theme = ui_->theme;
  const Marks* marks = side_->highlight ? &side_->highlight->events[band.part] : nullptr;
  part.rows.blocks_in(row, view_.time, kFoldPixels * pixel_ns_, blocks_);
  LabelId coloured{};
  ImU32 own_colour = 0;
  bool is_hit = false;
  for (const Block& block : blocks_) {
    if (block.label != coloured || own_colour == 0) {
      coloured = block.label;
      own_colour = colour_for(part.trace.labels[coloured], part.name_of(coloured));
    }
    while (!path.empty() && path.front().end_ns <= block.at.start_ns) path = path.subspan(1);
    const bool is_on_path = !path.empty() && path.front().start_ns < block.at.end_ns;
    const bool is_lit =
        marks != nullptr ? marks->count(block.events) > 0 : !ui_->session.shows_path || is_on_path;
    Box shape = span_of(block.at, box.top, box.bottom);
    if (!is_hit && is_pointed(shape, theme.px(2))) {
      is_hit = is_pointed(shape, 0);
      pointed_.block = block;
    }
    // Slivers are darker, or they would be lost; and a highlight must show at any size.
    const bool is_sliver = shape.width() <= theme.px(kFoldPixels);
    ImU32 colour = is_sliver ? mixed(own_colour, kInk, 0.14F) : own_colour;
    if (marks != nullptr) colour = is_sliver ? kAccent : mixed(own_colour, kAccent, 0.22F);
    shape.bottom -= 1;
    if (!is_sliver) shape.right -= 1;
    fill(shape, is_lit ? colour : kUnlit);
    if (marks != nullptr && is_lit && !is_sliver)
      fill({shape.left, shape.bottom - theme.px(2), shape.right, shape.bottom}, kAccent);
    if (shape.width() < theme.px(kLeastLabelledWidth)) continue;
    shape.left = std::max(shape.left, area_.left);
    std::string_view name = part.name_of(block.label);
    if (width_of(theme.small, name) + theme.px(6) > shape.width())
      name = band.layer == Rows::Layer::scopes ? without_parents(name) : without_scope(name);
    draw_text(inset(shape, theme.px(3)), theme.small, is_lit ? kInk : rgb(0x8b939d), name);
  }
}

std::optional<Box> TrackPainter::box_of(EventRef ref) const {
  const Part& part = *job_->parts[ref.part];
  const std::optional<Rows::Location> location = part.rows.locate(ref.event);
  if (!location) return {};
  for (const PlacedBand& place : placed_) {
    const Band& band = job_->bands[place.band];
    if (band.part != ref.part || location->row - band.stack.first >= band.stack.count) continue;
    const size_t depth = std::min(location->row - band.stack.first, place.rows - 1);
    const float top =
        box_of(place).top + place.rows_offset_px + static_cast<float>(depth) * heights_.row_px;
    const Interval at = part.timeline.interval(ref.event);
    return Box{x_of(at.start_ns), top, x_of(at.end_ns), top + heights_.row_px - 1};
  }
  return {};
}

void TrackPainter::outline(EventRef ref, ImU32 colour) const {
  const std::optional<Box> box = box_of(ref);
  if (!box) return;
  const Box shape =
      span_of(job_->parts[ref.part]->timeline.interval(ref.event), box->top, box->bottom);
  ImGui::GetWindowDrawList()->AddRect({shape.left - 1, shape.top - 1},
                                      {shape.right, shape.bottom + 1}, colour, 0, 0,
                                      ui_->theme.px(2));
}

void TrackPainter::paint_links(size_t part, std::span<const Link> links, bool is_strong) const {
  ImDrawList* list = ImGui::GetWindowDrawList();
  for (const Link& link : links) {
    const std::optional<Box> call = box_of(EventRef{part, link.call});
    const std::optional<Box> work = box_of(EventRef{part, link.work});
    if (!call || !work) continue;
    const bool is_wait = link.kind == Link::Kind::wait;
    const bool goes_down = call->top < work->top;
    const float down = goes_down ? 1 : -1;
    const ImVec2 from{is_wait ? call->right : call->left, goes_down ? call->bottom : call->top};
    const ImVec2 to{is_wait ? work->right : work->left, goes_down ? work->top : work->bottom};
    // Faint arrows from far away would only be a sheaf of level lines.
    if (!is_strong && from.x < area_.left) continue;
    const ImU32 colour = is_wait ? kWaitColour : (is_strong ? kInk : rgb(0x57606a, 110));
    const float bend_px = down * std::max(down * (to.y - from.y) / 2, ui_->theme.px(12));
    const float head_px = ui_->theme.px(is_strong || is_wait ? 4 : 3);
    list->AddBezierCubic(from, {from.x, from.y + bend_px}, {to.x, to.y - bend_px}, to, colour,
                         ui_->theme.scale * (is_strong ? 1.6F : 1.0F), 16);
    list->AddTriangleFilled({to.x, to.y + 2 * down}, {to.x - down * head_px, to.y - down * head_px},
                            {to.x + down * head_px, to.y - down * head_px}, colour);
  }
}

void TrackPainter::paint_links_in_view() const {
  for (auto place = placed_.begin(); place != placed_.end(); ++place) {
    const Band& band = job_->bands[place->band];
    if (band.kind != Band::Kind::ledger) continue;
    const auto end = std::find_if(place, placed_.end(), [&](const PlacedBand& later) {
      return job_->bands[later.band].kind == Band::Kind::heading;
    });
    if (!is_in_sight({0, box_of(*place).top, 0, box_of(*std::prev(end)).bottom})) continue;
    const analyzers::Rank& rank = job_->parts[band.part]->rank_of(band.process)->rank;
    paint_links(band.part, links_in(rank, view_.time), false);
  }
}

}  // namespace gapscope::viewer
