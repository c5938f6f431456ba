#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "viewer/model/bands.h"
#include "viewer/model/step_words.h"
#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

int64_t signed_size(size_t count) { return static_cast<int64_t>(count); }

int64_t known_steps(const Overview& overview) {
  int64_t count = 0;
  for (const RankSteps& rank : overview.ranks) count += std::ssize(rank.steps);
  return count;
}

/// Why the headline may count more steps than the strip has.
std::string_view which_steps(const Overview& overview) {
  if (overview.step_count > known_steps(overview)) return " recorded";
  return overview.phases.empty() ? "" : " steady";
}

/// A bar is the mean of its steps. The slowest of them stands out as a stem above it.
void draw_bar(const Theme& theme, const Box& column, const StepBin& bin, int64_t ceiling_ns) {
  const auto y_of = [&](double ns) {
    const double share = std::min(1.0, ns / static_cast<double>(ceiling_ns));
    return column.bottom - column.height() * static_cast<float>(share);
  };
  const float middle = std::floor((column.left + column.right) / 2);
  if (bin.count > 1) {
    fill({middle, y_of(static_cast<double>(bin.slowest_ns)), middle + theme.px(1), column.bottom},
         rgb(0xb4bac3));
  }
  // A bar that is too tall keeps its proportions.
  const auto shown_ns = static_cast<double>(std::min(bin.mean_ns(), ceiling_ns));
  double below_ns = 0;
  for (const analyzers::Category category : all_values<analyzers::Category>()) {
    const double above_ns = below_ns + shown_ns * ratio(bin.sum[category], bin.sum.total_ns());
    if (y_of(below_ns) - y_of(above_ns) > 0.05F)
      fill({column.left, y_of(above_ns), column.right, y_of(below_ns)}, colour_for(category));
    below_ns = above_ns;
  }
  if (bin.slowest_ns > ceiling_ns) {
    const float size = theme.px(3);
    ImGui::GetWindowDrawList()->AddTriangleFilled({middle, column.top - 2 * size},
                                                  {middle + size, column.top - 1},
                                                  {middle - size, column.top - 1}, kAlarm);
  }
}

void describe(Ui& ui, const Side& side, const StepBin& bin) {
  const StepSummary& step = side.steps()[bin.slowest];
  std::vector<std::string> lines;
  if (bin.count > 1) {
    lines.push_back(fmt::format(
        "The slowest of steps {} to {}, whose mean is {}", with_commas(signed_size(bin.first + 1)),
        with_commas(signed_size(bin.first + bin.count)), duration(bin.mean_ns())));
  }
  std::ranges::copy(step_notes(step), std::back_inserter(lines));
  if (!step.is_detailed) lines.emplace_back("Not all of its operators were recorded");
  tooltip(ui, fmt::format("{}: {}", step_name(*side.overview, bin.slowest), duration(step.own_ns)),
          lines, step.ledger);
}

void draw_caption(Ui& ui, size_t index, const Box& box) {
  const Theme& theme = ui.theme;
  Session& session = ui.session;
  const Side& side = *session.sides[index];
  const float line_px = theme.px(18);
  Box line{box.left + theme.px(8), box.top + theme.px(4), box.right - theme.px(6), 0};
  line.bottom = line.top + line_px;
  draw_text(line, theme.bold, kInk, step_name(*side.overview, side.step));
  line = {line.left, line.bottom, line.right, line.bottom + line_px};
  draw_text(
      line, theme.small, kFaintInk,
      fmt::format("of {}{}", with_commas(std::ssize(side.steps())), which_steps(*side.overview)));
  const std::vector<RankSteps>& ranks = side.overview->ranks;
  if (ranks.size() < 2) return;
  const auto name_at = [&](size_t rank) { return rank_name(ranks[rank].rank, ranks[rank].pid); };
  ImGui::SetCursorScreenPos({line.left, line.bottom + theme.px(1)});
  ImGui::SetNextItemWidth(line.width());
  ImGui::PushStyleVar(ImGuiStyleVar_FramePadding, {theme.px(6), theme.px(2)});
  ui.landmarks[fmt::format("ranks {}", index)] = {line.left, line.bottom, line.right, box.bottom};
  if (ImGui::BeginCombo("##rank", name_at(side.rank).c_str())) {
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      if (ImGui::Selectable(fmt::format("{}##{}", name_at(rank), rank).c_str(),
                            rank == side.rank)) {
        session.activate(index);
        session.choose_rank(rank);
      }
      ui.landmarks[fmt::format("rank {}", rank)] = last_item_box();
    }
    ImGui::EndCombo();
  }
  ImGui::PopStyleVar();
}

}  // namespace

void draw_step_strip(Ui& ui, size_t index, const Box& box) {
  const Theme& theme = ui.theme;
  Session& session = ui.session;
  const Side& side = *session.sides[index];
  fill(box, kPanel);
  if (side.steps().empty()) return;
  draw_caption(ui, index, {box.left, box.top, box.left + theme.px(kNamesWidth), box.bottom});
  const Box plot{box.left + theme.px(kNamesWidth), box.top + theme.px(9), box.right - theme.px(12),
                 box.bottom - theme.px(8)};
  const std::span<const StepSummary> steps = side.steps();
  if (plot.width() < 1 || steps.empty()) return;
  const std::vector<StepBin> bins =
      side.bins.grouped(static_cast<size_t>(plot.width() / theme.px(3)));
  const float pitch_px = plot.width() / static_cast<float>(bins.size());
  const auto x_of = [&](size_t bin) {
    return std::round(plot.left + pitch_px * static_cast<float>(bin));
  };
  const bool all_detailed = std::ranges::all_of(bins, &StepBin::any_detailed);
  const Interval view = shifted(session.camera.shown(), side.shift_ns);
  Box in_view{plot.right, box.top + 1, plot.left, box.bottom - 1};
  for (size_t i = 0; i < bins.size(); ++i) {
    const StepBin& bin = bins[i];
    const float gap_px = pitch_px > theme.px(6) ? 1 : 0;
    draw_bar(theme, {x_of(i), plot.top, x_of(i + 1) - gap_px, plot.bottom}, bin,
             side.bins.ceiling_ns());
    if (bin.any_detailed && !all_detailed)
      fill({x_of(i), plot.bottom + theme.px(2), x_of(i + 1), plot.bottom + theme.px(5)}, kInk);
    const Interval at{steps[bin.first].at.start_ns, steps[bin.first + bin.count - 1].at.end_ns};
    const int64_t shown_ns = at.within(view).duration_ns();
    if (shown_ns > 0 && shown_ns >= std::min(at.duration_ns(), view.duration_ns()) / 4)
      in_view = {std::min(in_view.left, x_of(i) - 2), in_view.top, x_of(i + 1) + 1, in_view.bottom};
  }
  if (in_view.width() > 0) {
    ImGui::GetWindowDrawList()->AddRect(in_view.top_left(), in_view.bottom_right(), kInk,
                                        theme.px(2), 0, theme.px(2));
  }

  ImGui::SetCursorScreenPos({plot.left, box.top});
  ImGui::InvisibleButton("steps", {plot.width(), box.height()});
  ui.landmarks[fmt::format("steps {}", index)] = plot;
  if (!ImGui::IsItemHovered() && !ImGui::IsItemActive()) return;
  const ImGuiIO& io = ImGui::GetIO();
  const auto bin_at = [&](float x) {
    const float place =
        std::clamp((x - plot.left) / pitch_px, 0.0F, static_cast<float>(bins.size() - 1));
    return bins.begin() + static_cast<ptrdiff_t>(place);
  };
  // An outlier's bar is too thin to hit.
  const auto slowest_near =
      std::ranges::max_element(bin_at(io.MousePos.x - theme.px(6)),
                               bin_at(io.MousePos.x + theme.px(6)) + 1, {}, &StepBin::slowest_ns);
  const StepBin& pointed =
      slowest_near->slowest_ns > side.bins.ceiling_ns() ? *slowest_near : *bin_at(io.MousePos.x);
  describe(ui, side, pointed);
  if (ImGui::IsItemActive() || io.MouseWheel != 0) session.activate(index);
  if (ImGui::IsItemActive()) session.show_step(pointed.slowest);
  if (io.MouseWheel != 0) session.move_steps(io.MouseWheel > 0 ? -1 : 1);
}

}  // namespace gapscope::viewer
