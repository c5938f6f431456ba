#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "viewer/model/bands.h"
#include "viewer/model/step_words.h"
#include "viewer/ui/panels.h"

namespace gapscope::viewer {
namespace {

constexpr size_t kMostListedLinks = 4;

/// Two scrolling halves.
template <typename Left, typename Right>
void side_by_side(float left_share, const Left& left, const Right& right) {
  if (ImGui::BeginChild("left", {ImGui::GetContentRegionAvail().x * left_share, 0})) left();
  ImGui::EndChild();
  ImGui::SameLine(0, 2 * ImGui::GetStyle().ItemSpacing.x);
  if (ImGui::BeginChild("right")) right();
  ImGui::EndChild();
}

/// Leaves the cursor where the value goes.
void fact_name(const Theme& theme, std::string_view name) {
  draw_text(reserve({theme.px(128), ImGui::GetTextLineHeight()}), theme.regular, kFaintInk, name);
  ImGui::SameLine();
}

/// Returns the event at the other end of a link that was clicked.
std::optional<EventRef> draw_links(Ui& ui, const Selection& selection) {
  const Part& part = *ui.session.active_side()->job->parts[selection.ref.part];
  const std::vector<Link>& links = selection.details.links;
  std::optional<EventRef> followed;
  for (size_t i = 0; i < std::min(links.size(), kMostListedLinks); ++i) {
    const bool from_work = links[i].work == selection.ref.event;
    const analyzers::EventIndex other = from_work ? links[i].call : links[i].work;
    const bool is_wait = links[i].kind == Link::Kind::wait;
    fact_name(ui.theme, from_work ? (is_wait ? "awaited by" : "launched by")
                                  : (is_wait ? "waited for" : "launched"));
    const std::string name = fmt::format("link {}", i + 1);
    if (ImGui::Selectable(("##" + name).c_str())) followed = {selection.ref.part, other};
    Box box = ui.landmarks[name] = last_item_box();
    box.left += ImGui::GetStyle().ItemSpacing.x / 2;
    draw_text(box, ui.theme.regular, kAccent,
              fmt::format("{}, {}", duration(part.timeline[other].duration_ns),
                          part.name_of(part.timeline[other].label)));
  }
  if (links.size() > kMostListedLinks) {
    fact_name(ui.theme, "");
    label("and more", nullptr, kFaintInk);
  }
  return followed;
}

void draw_source_line(Ui& ui, const SourceLine& line, bool is_own, const Overview& overview) {
  const Theme& theme = ui.theme;
  const Box row = reserve({ImGui::GetContentRegionAvail().x, theme.px(18)});
  const auto cell = [&](float left, float right) {
    return Box{row.left + theme.px(left), row.top, row.left + theme.px(right), row.bottom};
  };
  if (is_own) fill(row, kAccentWash);
  const int64_t whole_ns = overview.ledger.total_ns();
  if (ratio(line.cost.total_ns(), whole_ns) >= 0.001) {
    draw_text_right(cell(0, 38), theme.small, kInk, percent(ratio(line.cost.total_ns(), whole_ns)));
    Box bar = cell(44, 114);
    bar = {bar.left, bar.top + theme.px(4), bar.right, bar.bottom - theme.px(4)};
    fill(bar, kUnlit);
    draw_ledger_bar(bar, line.cost, whole_ns);
    if (ImGui::IsItemHovered()) {
      const int64_t divisor = std::max<int64_t>(overview.ledger_divisor(), 1);
      tooltip(ui,
              fmt::format("Line {}: {} {}", line.number, duration(line.cost.total_ns() / divisor),
                          overview.gives_totals() ? "in all" : "a step"),
              {}, line.cost, divisor);
    }
  }
  draw_text_right(cell(114, 156), theme.code, kFaintInk, std::to_string(line.number));
  draw_text({row.left + theme.px(166), row.top, row.right, row.bottom}, theme.code, kInk,
            line.text);
}

/// It scrolls to the line whenever `subject` changes.
void draw_source(Ui& ui, const Details& details, int subject) {
  if (!details.place.known()) {
    return paragraph("The trace has no line of your code for this event.", nullptr, kFaintInk);
  }
  fitted_label(fmt::format("Share of the steady state, by line of {}", details.place.file),
               ui.theme.small, kFaintInk);
  const auto own = std::ranges::find(details.source, details.place.line, &SourceLine::number);
  const float row_px = ui.theme.px(18);
  ImGui::PushStyleVar(ImGuiStyleVar_ItemSpacing, {0, 0});
  if (ImGui::BeginChild("source")) {
    ImGuiListClipper clipper;
    clipper.Begin(static_cast<int>(details.source.size()), row_px);
    while (clipper.Step()) {
      for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
        draw_source_line(ui, details.source[static_cast<size_t>(i)],
                         i == own - details.source.begin(), *ui.session.active_side()->overview);
      }
    }
    ImGuiStorage& memory = *ImGui::GetStateStorage();
    if (memory.GetInt(ImGui::GetID("subject"), -1) != subject || ImGui::IsWindowAppearing()) {
      memory.SetInt(ImGui::GetID("subject"), subject);
      const auto above = static_cast<float>(own - details.source.begin());
      ImGui::SetScrollY(std::max(0.0F, row_px * (above + 1) - ImGui::GetWindowHeight() / 2));
    }
  }
  ImGui::EndChild();
  ImGui::PopStyleVar();
}

void draw_event(Ui& ui, const Selection& selection) {
  const Details& details = selection.details;
  std::optional<EventRef> followed;
  const auto facts = [&] {
    paragraph(details.name, ui.theme.bold);
    for (const Fact& fact : details.facts) {
      fact_name(ui.theme, fact.name);
      paragraph(fact.value);
      if (&fact == &details.facts.front()) followed = draw_links(ui, selection);
    }
    for (const std::string& frame : details.stack) {
      fact_name(ui.theme, &frame == &details.stack.front() ? "stack" : "");
      fitted_label(frame, ui.theme.regular);
    }
  };
  const auto subject = static_cast<int>(selection.ref.event ^ (selection.ref.part << 24U));
  side_by_side(details.place.known() ? 0.43F : 0.7F, facts,
               [&] { draw_source(ui, details, subject); });
  if (followed) ui.session.select_and_reveal(*followed);
}

void draw_top_costs(Ui& ui, const Side& side, Interval during) {
  Session& session = ui.session;
  const double recorded = side.job ? recorded_share(*side.job, during, side.rank) : 1;
  fitted_label(
      recorded == 0 ? "Most self time; operators were not recorded here"
      : recorded < 0.99
          ? fmt::format("Most self time in the {} where operators were recorded", percent(recorded))
          : "Most self time, on the critical path or not",
      ui.theme.bold);
  if (!session.top_costs) return label("Counting…", nullptr, kFaintInk);
  if (session.top_costs->empty()) return label("No event was recorded here.", nullptr, kFaintInk);
  for (size_t i = 0; i < session.top_costs->size(); ++i) {
    const Cost& cost = (*session.top_costs)[i];
    const Query query{Query::Kind::name, cost.name};
    if (ImGui::Selectable(fmt::format("##cost {}", i).c_str(), session.query == query))
      session.set_query(session.query == query ? Query{} : query);
    const Box row = last_item_box();
    const auto cell = [&](float left, float right) {
      return Box{row.left + ui.theme.px(left), row.top, row.left + ui.theme.px(right), row.bottom};
    };
    draw_text_right(cell(0, 64), ui.theme.regular, kInk, duration(cost.self_ns));
    draw_text_right(cell(64, 150), ui.theme.regular, kFaintInk, with_commas(cost.count) + " ×");
    draw_text({cell(0, 158).right, row.top, row.right, row.bottom}, ui.theme.regular, kInk,
              cost.name);
  }
}

void draw_ledger(Ui& ui, const analyzers::Ledger& ledger) {
  if (const auto category = ledger_rows(ui, ledger, 1, "selected")) {
    const Query query{.kind = Query::Kind::category, .category = *category};
    ui.session.set_query(ui.session.query == query ? Query{} : query);
  }
  const Job* job = ui.session.active_side()->job.get();
  if (job != nullptr && job->is_sampled()) paragraph(kEstimateNote, ui.theme.small, kFaintInk);
}

std::string of_rank(const Side& side) {
  const std::vector<RankSteps>& ranks = side.overview->ranks;
  return ranks.size() > 1 ? " on " + rank_name(ranks[side.rank].rank, ranks[side.rank].pid) : "";
}

void draw_range(Ui& ui, const Side& side, Interval range) {
  const analyzers::Ledger ledger =
      side.job->ledger_during(side.rank, shifted(range, side.shift_ns));
  const auto summary = [&] {
    label(fmt::format("A range of {}{}", duration(range.duration_ns()), of_rank(side)),
          ui.theme.bold);
    draw_ledger(ui, ledger);
    if (const int64_t outside_ns = range.duration_ns() - ledger.total_ns(); outside_ns > 0) {
      paragraph(fmt::format("{} of it lies outside the steady state, and has no ledger.",
                            duration(outside_ns)),
                nullptr, kFaintInk);
    }
  };
  side_by_side(0.43F, summary, [&] { draw_top_costs(ui, side, shifted(range, side.shift_ns)); });
}

void draw_step(Ui& ui, const Side& side) {
  const auto summary = [&] {
    if (side.steps().empty()) return;
    const StepSummary& step = side.steps()[side.step];
    const bool is_typical = side.step == side.typical && side.steps().size() > 2;
    label(fmt::format("{}{}: {}{}", step_name(*side.overview, side.step), of_rank(side),
                      duration(step.own_ns), is_typical ? ", a typical one" : ""),
          ui.theme.bold);
    for (const std::string& note : step_notes(step)) paragraph(note, ui.theme.small, kFaintInk);
    draw_ledger(ui, step.ledger);
    paragraph("Click an event for its details, or drag over a range.", ui.theme.small, kFaintInk);
  };
  side_by_side(0.43F, summary, [&] {
    if (const auto& line = ui.session.sampled_line)
      return draw_source(ui, *line, -1 - line->place.line);
    if (!side.steps().empty() && side.steps()[side.step].apart_ns > 0)
      fitted_label("These include the time that the step leaves out.", ui.theme.small, kFaintInk);
    draw_top_costs(ui, side, side.steps().empty() ? Interval{} : side.steps()[side.step].at);
  });
}

}  // namespace

void draw_selection(Ui& ui) {
  const Session& session = ui.session;
  const Side& side = *session.active_side();
  if (session.selection) return draw_event(ui, *session.selection);
  if (session.range && side.job) return draw_range(ui, side, *session.range);
  draw_step(ui, side);
}

}  // namespace gapscope::viewer
