#include "render/sections/costs.h"

#include <fmt/format.h>
#include <utility>

#include "base/numbers.h"

namespace gapscope::render {

Section cost_table(const ReportContext& context, std::string heading, std::string subject) {
  return {.heading = std::move(heading),
          .columns = {{"", Column::Style::number},
                      {"", Column::Style::bar},
                      {std::move(subject), Column::Style::code},
                      {"of which"}},
          .bar_whole_ns = context.report.steady_ns};
}

Section lines_table(const ReportContext& context, std::string heading,
                    const analyzers::Breakdown& breakdown, size_t most_rows) {
  Section section = cost_table(context, std::move(heading), "line");
  bool any_known = false;
  for (const auto* entry : costliest_first(breakdown.lines, &analyzers::Ledger::total_ns)) {
    const auto& [place, cost] = *entry;
    if (section.rows.size() == most_rows ||
        ratio(cost.total_ns(), context.report.steady_ns) < kLeastShare)
      break;
    any_known = any_known || place.known();
    // Without the line's text, the function's name is the next best thing to know it by.
    const bool names_function = place.known() && place.source.empty();
    const std::string shown = names_function
                                  ? fmt::format("{} {}", context.name(place), place.function)
                                  : context.name(place);
    section.rows.push_back({{context.share(cost.total_ns()), "",
                             place.known() ? shown : "(no line)", main_categories(cost)},
                            cost,
                            place.source});
  }
  if (!any_known) section.rows.clear();
  return section;
}

Json cost_json(const analyzers::Ledger& cost) {
  return {{"total_ns", cost.total_ns()}, {"ledger", json_of(cost)}};
}

Json lines_json(const analyzers::Breakdown& breakdown) {
  Json lines = Json::array();
  for (const auto* entry : costliest_first(breakdown.lines, &analyzers::Ledger::total_ns))
    lines.push_back(joined(json_of(entry->first), cost_json(entry->second)));
  return lines;
}

}  // namespace gapscope::render
