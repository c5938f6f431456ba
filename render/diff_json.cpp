#include "render/diff_layout.h"
#include "render/json.h"
#include "render/json_values.h"

namespace gapscope::render {
namespace {

Json sizes_of(const analyzers::Change& change) {
  return {{"before_ns", change.before.total_ns()},
          {"after_ns", change.after.total_ns()},
          {"delta_ns", change.delta_ns()},
          {"margin_ns", known(change.margin_ns)},
          {"within_noise", change.margin_ns == kUnknown ? Json() : Json(change.is_within_noise())}};
}

Json json_of(const analyzers::Change& change) {
  analyzers::Ledger deltas;
  for (const analyzers::Category category : all_values<analyzers::Category>())
    deltas[category] = change.delta_ns(category);
  return joined(sizes_of(change), {{"ledger", render::json_of(deltas)}});
}

Json side_of(const analyzers::DiffSide& side, const analyzers::Ledger& ledger,
             std::string_view name) {
  return {{"trace", name},
          {"source", side.source},
          {"steps", render::json_of(side.steps)},
          {"ranks", side.ranks},
          {"startup_ns", side.startup_ns},
          {"margin_ns", known(side.margin_ns)},
          {"ledger", render::json_of(ledger)}};
}

Json line_of(const analyzers::LineChange& line) {
  const auto side = [](const analyzers::SourceLocation& place) {
    return place.known() ? render::json_of(place) : Json();
  };
  return joined(joined(render::json_of(line.place()), json_of(line)),
                {{"before", side(line.place_before)}, {"after", side(line.place_after)}});
}

Json operator_of(const analyzers::OperatorChange& change) {
  const auto calls = [](std::optional<double> count) { return count ? Json(*count) : Json(); };
  return joined({{"name", known(change.name)},
                 {"calls_before", calls(change.calls_before)},
                 {"calls_after", calls(change.calls_after)}},
                json_of(change));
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

}  // namespace

std::string to_json(const analyzers::Diff& diff, std::string_view before_name,
                    std::string_view after_name) {
  const Json head = {
      {"schema", 1}, {"verdict", verdict_phrase(diff)}, {"per", name_of(diff.basis)}};
  return printed(joined(joined(head, json_of(diff.whole)),
                        {{"crowding_ns", diff.crowding_ns},
                         {"cause", diff.cause ? Json(name_of(*diff.cause)) : Json()},
                         {"before", side_of(diff.before, diff.whole.before, before_name)},
                         {"after", side_of(diff.after, diff.whole.after, after_name)},
                         {"categories", list_of(diff.categories, category_of)},
                         {"lines", list_of(diff.lines, line_of)},
                         {"operators", list_of(diff.operators, operator_of)},
                         {"kernels", list_of(diff.kernels, kernels_of)},
                         {"warnings", diff.warnings}}));
}

}  // namespace gapscope::render
