#include "render/diff/diff.h"
#include "render/json/described.h"

namespace gapscope::render {
namespace {

Json sizes_of(const analyzers::Change& change) {
  return {{"before_ns", change.before.total_ns()},
          {"after_ns", change.after.total_ns()},
          {"delta_ns", change.delta_ns()},
          {"margin_ns", known(change.margin_ns)},
          {"within_noise", change.margin_ns == kUnknown ? Json() : Json(change.is_within_noise())}};
}

Json change_json(const analyzers::Change& change) {
  analyzers::Ledger deltas;
  for (const analyzers::Category category : all_values<analyzers::Category>())
    deltas[category] = change.delta_ns(category);
  return joined(sizes_of(change), {{"ledger", json_of(deltas)}});
}

Json side_of(const analyzers::DiffSide& side, const analyzers::Ledger& ledger,
             std::string_view name) {
  return {{"trace", name},
          {"source", side.source},
          {"steps", json_of(side.steps)},
          {"ranks", side.ranks},
          {"startup_ns", side.startup_ns},
          {"margin_ns", known(side.margin_ns)},
          {"ledger", json_of(ledger)}};
}

Json both_places_of(const auto& line) {
  const auto side = [](const analyzers::SourceLocation& place) {
    return place.known() ? json_of(place) : Json();
  };
  return {{"before", side(line.place_before)}, {"after", side(line.place_after)}};
}

Json line_of(const analyzers::LineChange& line) {
  return joined(joined(json_of(line.place()), change_json(line)), both_places_of(line));
}

Json operator_of(const analyzers::OperatorChange& change) {
  return joined({{"name", known(change.name)},
                 {"calls_before", json_of(change.calls_before)},
                 {"calls_after", json_of(change.calls_after)}},
                change_json(change));
}

Json phase_entry_of(const analyzers::PhaseChange& change) {
  return joined({{"name", change.name},
                 {"count_before", change.count_before},
                 {"count_after", change.count_after}},
                change_json(change));
}

Json category_of(const analyzers::CategoryChange& change) {
  return joined({{"category", name_of(change.category)}}, sizes_of(change));
}

Json kernels_of(const analyzers::KernelChange& change) {
  return {
      {"class", change.kernel_class == Role::none ? Json() : Json(name_of(change.kernel_class))},
      {"count_before", change.before.count},
      {"count_after", change.after.count},
      {"before_ns", change.before.duration_ns},
      {"after_ns", change.after.duration_ns},
      {"delta_ns", change.after.duration_ns - change.before.duration_ns}};
}

template <typename Part>
Json list_of(const std::vector<Part>& parts, Json (*entry_of)(const Part&)) {
  Json list = Json::array();
  for (const Part& part : parts) list.push_back(entry_of(part));
  return list;
}

Json holder_entry_of(const analyzers::HolderChange& line) {
  return joined(joined(json_of(line.place()), {{"use", name_of(line.use)},
                                               {"before_bytes", line.before_bytes},
                                               {"after_bytes", line.after_bytes},
                                               {"delta_bytes", line.delta_bytes()}}),
                both_places_of(line));
}

Json peak_entry_of(const analyzers::PeakChange& peak) {
  return {{"device", peak.device},
          {"before_bytes", json_of(peak.before_bytes)},
          {"after_bytes", json_of(peak.after_bytes)},
          {"delta_bytes", peak.has_both_sides() ? Json(peak.delta_bytes()) : Json()},
          {"exact", peak.is_exact},
          {"lines", list_of(peak.lines, holder_entry_of)}};
}

}  // namespace

std::string to_json(const analyzers::Diff& diff, std::string_view before_name,
                    std::string_view after_name) {
  const Json head = {
      {"schema", 1}, {"verdict", verdict_phrase(diff)}, {"per", name_of(diff.basis)}};
  return printed(joined(joined(head, change_json(diff.whole)),
                        {{"crowding_ns", diff.crowding_ns},
                         {"cause", json_of(diff.cause)},
                         {"before", side_of(diff.before, diff.whole.before, before_name)},
                         {"after", side_of(diff.after, diff.whole.after, after_name)},
                         {"categories", list_of(diff.categories, category_of)},
                         {"lines", list_of(diff.lines, line_of)},
                         {"operators", list_of(diff.operators, operator_of)},
                         {"kernels", list_of(diff.kernels, kernels_of)},
                         {"phases", list_of(diff.phases, phase_entry_of)},
                         {"memory", list_of(diff.peaks, peak_entry_of)},
                         {"scope", name_of(diff.scope)},
                         {"why_not_steps", known(diff.why_not_steps)},
                         {"warnings", diff.warnings}}));
}

}  // namespace gapscope::render
