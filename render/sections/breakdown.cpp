// The steady state by line and by operator.

#include <algorithm>
#include <optional>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/costs.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostCostRows = 8;

/// In a step of a mean rank, if the operator was counted.
std::optional<double> calls_of(const analyzers::Report& report, const std::string& name) {
  const auto calls = report.calls_per_step.find(name);
  if (calls == report.calls_per_step.end()) return {};
  return calls->second / static_cast<double>(report.ranks.size());
}

Section operators_table(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  Section section =
      cost_table(context,
                 report.coverage() < 0.99 ? "By operator (estimated from the recorded windows)"
                                          : "By operator",
                 "operator or range");
  // Another profiler's trace may have nothing else to go by.
  section.is_detail =
      std::ranges::any_of(report.steady.lines, [](const auto& row) { return row.first.known(); });
  section.columns.insert(section.columns.begin() + 3, {"per step", Style::number});
  for (const auto* entry : costliest_first(report.steady.operators, &analyzers::Ledger::total_ns)) {
    const auto& [name, cost] = *entry;
    if (section.rows.size() == kMostCostRows ||
        ratio(cost.total_ns(), report.steady_ns) < kLeastShare)
      break;
    if (name.empty()) continue;
    const std::optional<double> calls = calls_of(report, name);
    section.rows.push_back({{context.share(cost.total_ns()), "", name, calls ? rounded(*calls) : "",
                             main_categories(cost)},
                            cost});
  }
  return section;
}

std::vector<Section> breakdown_tables(const ReportContext& context) {
  return {lines_table(context,
                      shows_phases(context.report) ? "By line, of the steady steps" : "By line",
                      context.report.steady, kMostCostRows),
          operators_table(context)};
}

Json breakdown_json(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  Json operators = Json::array();
  for (const auto* entry : costliest_first(report.steady.operators, &analyzers::Ledger::total_ns)) {
    const auto& [name, cost] = *entry;
    operators.push_back(
        joined({{"name", known(name)}, {"calls_per_step", json_of(calls_of(report, name))}},
               cost_json(cost)));
  }
  return {{"lines", lines_json(report.steady)}, {"operators", operators}};
}

}  // namespace

const ReportSection kBreakdownSection{breakdown_tables, breakdown_json};

}  // namespace gapscope::render
